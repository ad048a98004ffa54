"""What a user does with a chat as a whole."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import get_args
from uuid import UUID

from django.contrib.auth.models import User
from django.db import transaction
from django.utils import timezone

from orca_web.platform.english import _
from orca_web.platform.text import storable
from sessions_app import notifications
from sessions_app.actions import services, terminals
from sessions_app.actions.agents import find_agent
from sessions_app.actions.chats.delivery import move, pause_queue, reject_due
from sessions_app.actions.chats.journal import add_notice, clear_problem, find_item
from sessions_app.actions.chats.options import sandboxed_code_warning
from sessions_app.actions.chats.stoppages import stay_stopped
from sessions_app.actions.ledger import operation, record
from sessions_app.actions.provider.leases import want_start
from sessions_app.actions.transaction import call_worker, changing, derive_status
from sessions_app.actions.worktrees.repositories import find_worktree
from sessions_app.models import Chat, Lease, Message, Operation, Worktree
from sessions_app.providers.agents import Agent
from sessions_app.providers.events import ChatMode
from sessions_app.queries import problems, sandbox_policy
from sessions_app.queries.serializers import (
    ChatDetailAnswer,
    StopAnswer,
    serialize_chat_in_detail,
    serialize_message,
)
from sessions_app.rules.lease import OwnerVerdict
from sessions_app.rules.messages import MessageMove, title_from
from sessions_app.rules.refusals import BadInput, NotFound, Refusal
from sessions_app.rules.sandbox import SANDBOX
from sessions_app.rules.status import ChatRole
from sessions_app.supervision import supervisor

LONGEST_TITLE = 200
LONGEST_OPTION = 200
WARNED = "left the sandbox"  # the key of the notice
USUAL_OPTIONS = {"permission_mode": "ask"}
IN_SANDBOX = {"permission_mode": SANDBOX}


@operation
def create_chat(
    asked: Operation, worktree_id: UUID, agent: str, options: Mapping[str, str]
) -> ChatDetailAnswer:
    """Only stores the chat. A view of it, or a message, starts its agent."""
    chosen = checked_options(options)
    require_agent(agent)
    with new_chat(asked.user, find_worktree(worktree_id), agent, chosen) as chat:
        return _record(asked, chat)


@contextmanager
def new_chat(
    user: User, worktree: Worktree, agent: str, options: Mapping[str, str]
) -> Iterator[Chat]:
    """Inside its first change. It is the one that was prewarmed, if that fits."""
    problems.require_present(worktree)
    held = sandbox_policy.is_held(user, worktree.repository)
    saved = (IN_SANDBOX if held else USUAL_OPTIONS) | dict(options)
    sandbox_policy.require_mode(user, worktree.repository, saved["permission_mode"])
    if prewarmed_id := prewarmed_chat_for(user, worktree, agent, saved):
        with changing(prewarmed_id) as chat:
            if chat.is_prewarmed:
                chat.role = ChatRole.USER
                chat.created_at = chat.last_activity_at = timezone.now()
                _choose(chat, dict(saved.items() - chat.saved_options.items()))
                _note_sandbox(chat)
                warn_of_sandboxed_code(chat)
                yield chat
                return
    with transaction.atomic(), changing(add_chat(user, worktree, agent, saved).id) as chat:
        warn_of_sandboxed_code(chat)
        yield chat


def prewarmed_chat_for(
    user: User, worktree: Worktree, agent: str, options: Mapping[str, str]
) -> UUID | None:
    """The mode must fit, since an agent may refuse to leave the one that it started in."""
    prewarmed = worktree.chats.filter(role=ChatRole.PREWARMED, creator=user, agent=agent)
    fitting = prewarmed.filter(saved_options__permission_mode=options["permission_mode"])
    return fitting.values_list("id", flat=True).first()


def require_agent(name: str) -> Agent:
    try:
        return find_agent(name)
    except NotFound as refusal:
        raise BadInput("unknown_agent", refusal.message) from None


def add_chat(
    creator: User, worktree: Worktree, agent: str, options: Mapping[str, str], **more: object
) -> Chat:
    saved = {**USUAL_OPTIONS, **options}
    chat = worktree.chats.create(creator=creator, agent=agent, saved_options=saved, **more)
    Lease.objects.create(chat=chat)
    _note_sandbox(chat)
    transaction.on_commit(notifications.feed_changed)
    return chat


@operation
def stop_chat(asked: Operation, chat_id: UUID, force: bool = False) -> StopAnswer:
    with changing(chat_id) as chat:
        withdrawn = stop(chat, force=force)
        answer = StopAnswer(
            **serialize_chat_in_detail(chat), withdrawn=list(map(serialize_message, withdrawn))
        )
        return record(asked, answer, chat)


def stop(chat: Chat, *, force: bool) -> list[Message]:
    """Returns the messages that it has withdrawn."""
    supervisor().stopped(chat)
    stay_stopped(chat)
    withdrawn = []
    if chat.in_turn:
        pause_queue(chat)
    else:
        withdrawn = list(chat.messages.due())
        for message in withdrawn:
            move(chat, message, MessageMove.WITHDRAW)
    chat.start_wanted_at = None
    request_stop(chat, force)
    return withdrawn


@operation
def start_chat(asked: Operation, chat_id: UUID) -> ChatDetailAnswer:
    """Start the agent without sending anything, as to try again after a failed start."""
    with changing(chat_id) as chat:
        if chat.archived_at:
            raise Refusal("chat_archived", _("This chat is archived. Restore it first."))
        if chat.lease.verdict is OwnerVerdict.UNVERIFIABLE:
            unknown = problems.ownership_unknown()
            raise Refusal(unknown.code, unknown.message, owner_verdict=unknown.owner_verdict)
        clear_problem(chat)
        chat.recovered = False
        want_start(chat)
        return _record(asked, chat)


@operation
def dismiss_error(asked: Operation, chat_id: UUID) -> ChatDetailAnswer:
    with changing(chat_id) as chat:
        clear_problem(chat)
        return _record(asked, chat)


@operation
def update_chat(
    asked: Operation,
    chat_id: UUID,
    title: str | None = None,
    archived: bool | None = None,
    options: Mapping[str, str] | None = None,
) -> ChatDetailAnswer:
    chosen = checked_options(options or {})
    if title is not None and not title.strip():
        raise BadInput("title_empty", _("The title is empty."))
    with changing(chat_id) as chat:
        if title is not None:
            chat.title = title_from(storable(title), LONGEST_TITLE)
        if mode := chosen.get("permission_mode"):
            sandbox_policy.require_mode(asked.user, chat.worktree.repository, mode)
        elif chosen:
            sandbox_policy.require_may_drive(asked.user, chat)
        _choose(chat, chosen)
        if mode:
            warn_of_sandboxed_code(chat)
        if archived is not None:
            set_archived(chat, archived=archived)
        return _record(asked, chat)


def set_archived(chat: Chat, *, archived: bool) -> None:
    chat.archived_at = (chat.archived_at or timezone.now()) if archived else None
    if archived:
        supervisor().stopped(chat)
        stay_stopped(chat)
        reject_due(chat, problems.archived())
        chat.start_wanted_at = None
        request_stop(chat, force=False)
    else:
        _note_sandbox(chat)  # its worktree may have been trusted meanwhile


def request_stop(chat: Chat, force: bool) -> None:
    if chat.busy or chat.lease.starting:
        chat.stop_requested_at = chat.stop_requested_at or timezone.now()
        chat.stop_forced |= force
    call_worker(chat)


def _choose(chat: Chat, options: Mapping[str, str]) -> None:
    if options:
        chat.saved_options |= options
        chat.unapplied_options = sorted({*chat.unapplied_options, *options})
        _note_sandbox(chat)
        call_worker(chat)


def _note_sandbox(chat: Chat) -> None:
    if chat.wants_sandbox and not chat.is_prewarmed:
        # Even if it seems to be marked, since a user may be trusting it just now.
        chat.worktree.sandboxed = True
        chat.worktree.save(update_fields=["sandboxed"])
        services.confine_soon(chat.worktree)
        terminals.announce_tabs(chat.worktree_id)


def warn_of_sandboxed_code(chat: Chat) -> None:
    if sandbox_policy.would_run_unconfined(chat) and not find_item(chat, WARNED):
        add_notice(chat, sandboxed_code_warning(), warning=True, key=WARNED)


def checked_options(options: Mapping[str, str]) -> dict[str, str]:
    modes = get_args(ChatMode)
    if options.get("permission_mode", "ask") not in modes:
        message = _("The permission mode is one of: %(modes)s.") % {"modes": ", ".join(modes)}
        raise BadInput("unknown_permission_mode", message)
    for name, value in options.items():
        if not value.strip() or len(value) > LONGEST_OPTION or not value.isprintable():
            message = _("The %(name)s is a name of up to %(limit)d characters.")
            raise BadInput("bad_option", message % {"name": name, "limit": LONGEST_OPTION})
    return {name: value.strip() for name, value in options.items()}


def _record(asked: Operation, chat: Chat) -> ChatDetailAnswer:
    derive_status(chat)
    return record(asked, serialize_chat_in_detail(chat), chat)
