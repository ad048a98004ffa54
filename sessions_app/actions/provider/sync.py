"""How a run syncs with the database: it stores what the agent said, and takes its next orders.

Both happen under the chat's lock in one transaction. So a message stored at any moment is either
seen here or sets `needs_worker` afterwards. Nothing can fall between a turn's end and the next.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal
from uuid import UUID, uuid4

from orca_web.platform.english import _
from sessions_app.actions.chats.command_context import attach_commands, output_is_near
from sessions_app.actions.chats.delivery import move
from sessions_app.actions.chats.journal import add_notice, in_last_block
from sessions_app.actions.chats.recap import add_recap
from sessions_app.actions.provider import recording, spending
from sessions_app.actions.provider.leases import finish_start
from sessions_app.actions.transaction import changing_as_owner
from sessions_app.models import Chat, Message, Request, job_holding
from sessions_app.providers.events import (
    OptionName,
    TextFinished,
    ToolFinished,
    ToolStarted,
    UsedSoFar,
)
from sessions_app.rules.lease import Claim
from sessions_app.rules.messages import MessageMove
from sessions_app.rules.problems import Problem
from sessions_app.rules.sandbox import SANDBOX

OUTPUT = (recording.TextSoFar, TextFinished, ToolStarted, ToolFinished, UsedSoFar)


@dataclass(frozen=True)
class Baseline:
    """The files as they are just before a message begins a turn."""

    message_id: UUID
    tree: str = ""
    trouble: str = ""  # why there is no tree


@dataclass(frozen=True)
class Situation:
    """What only the actor knows."""

    ready: bool  # the provider has finished its handshake
    gate_open: bool  # and has answered for every option
    sandboxed: bool = False
    ending: bool = False
    woken: bool = True  # by anything but the provider's frames
    retire_if_unwanted: bool = False  # idle for too long, or one idle provider too many
    restart_when_free: bool = False
    takes_snapshots: bool = False
    baseline: Baseline | None = None


@dataclass
class Orders:
    abort: Problem | None = None
    end: bool = False
    stop: Literal["cancel", "force"] | None = None
    replies: list[Request] = field(default_factory=list)
    options: dict[OptionName, str] = field(default_factory=dict)
    message: Message | None = None  # repeated until it is acknowledged
    snapshot_for: UUID | None = None  # the message that waits for its baseline
    idle: bool = False


def repeatable_sync(
    claim: Claim, news: Sequence[recording.News], situation: Situation
) -> Callable[[], Orders]:
    """Takes effect once however often it is tried: a commit may land and its answer be lost."""
    key, orders = uuid4(), Orders()

    def attempt() -> Orders:
        nonlocal orders
        with changing_as_owner(claim, last_sync=key) as chat:
            if chat.lease.last_sync != key:
                chat.lease.last_sync = key
                orders = _sync(chat, news, situation)
        return orders

    return attempt


def _sync(chat: Chat, news: Sequence[recording.News], situation: Situation) -> Orders:
    for piece in news:
        if problem := recording.record(chat, piece):
            return Orders(abort=problem)
    if not chat.stop_requested_at and _calls_for_more(chat, news):
        spending.stop_if_spent(chat)
    if _only_output(chat, news, situation):
        return Orders()
    chat.needs_worker = False  # releasing the lease looks for what an ending actor leaves
    orders = Orders() if situation.ending else _take_orders(chat, situation)
    if orders.idle and situation.retire_if_unwanted:
        orders.end = not chat.viewings.holding().exists()
    return orders


def _calls_for_more(chat: Chat, news: Sequence[recording.News]) -> bool:
    """After a tool, the model is called again. A last answer is left to end."""
    if not any(isinstance(each, ToolFinished | UsedSoFar) for each in news):
        return False
    if chat.turn_id is None:  # only a subagent reports what it uses between turns
        return bool(chat.background_tasks) and any(isinstance(each, UsedSoFar) for each in news)
    return bool((last := in_last_block(chat)) and last.folded)


def _only_output(chat: Chat, news: Sequence[recording.News], situation: Situation) -> bool:
    """Output in mid-turn frees no order, and a user's act would set `needs_worker`."""
    if (
        chat.needs_worker
        or chat.stop_requested_at
        or chat.turn_id is None
        or not situation.gate_open
    ):
        return False
    return bool(news) and not situation.woken and all(isinstance(each, OUTPUT) for each in news)


def _take_orders(chat: Chat, situation: Situation) -> Orders:
    if chat.stop_requested_at:
        if chat.lease.starting or (chat.busy and chat.stop_forced):
            return Orders(stop="force")
        if chat.busy:
            return Orders(stop="cancel")
        chat.stop_requested_at, chat.stop_forced = None, False
    outdated = situation.restart_when_free or chat.provider_outdated
    misplaced = chat.wants_sandbox != situation.sandboxed
    if chat.archived_at or (outdated and not chat.busy) or (misplaced and not chat.in_turn):
        if misplaced and chat.background_tasks:
            words = _("The agent was restarted for its new mode, which ended its background tasks.")
            add_notice(chat, words, warning=True)
        return Orders(end=True)
    if not situation.ready:
        return Orders(idle=not chat.messages.due().exists())

    awaited = list(chat.requests.filter(awaited=True))
    orders = Orders(replies=_take_replies(awaited), options=_take_options(chat, situation))
    if orders.options or not situation.gate_open:
        return orders
    if chat.lease.starting:
        finish_start(chat)
    orders.message = chat.messages.sending().first()
    if not (orders.message or misplaced) and (message := _next_message(chat)):
        baseline = situation.baseline
        baseline = baseline if baseline and baseline.message_id == message.id else None
        if situation.takes_snapshots and not (chat.in_turn or baseline):
            orders.snapshot_for = message.id
            return orders
        orders.message = _take(chat, message, baseline)
    orders.idle = not chat.busy and awaited == orders.replies
    return orders


def _take_replies(awaited: Sequence[Request]) -> list[Request]:
    replies = [request for request in awaited if request.state != Request.State.OPEN]
    if replies:
        taken = Request.objects.filter(pk__in=[reply.pk for reply in replies])
        taken.update(awaited=False, secret_answers={})
    return replies


def _take_options(chat: Chat, situation: Situation) -> dict[OptionName, str]:
    names, chat.unapplied_options = chat.unapplied_options, []
    # The efforts on offer depend on the model, so it goes first.
    names = sorted(names, key=lambda name: name != "model")
    options = {name: chat.saved_options[name] for name in names if name in chat.saved_options}
    if options.get("permission_mode") == SANDBOX and not situation.sandboxed:
        # Until its turn ends it is not confined, so it must not go on unasked.
        now = chat.reported_options.get("permission_mode", "full")
        options["permission_mode"] = "ask" if now == "full" else now
    return options


def _next_message(chat: Chat) -> Message | None:
    if not chat.in_turn:
        message = chat.messages.due().first()
    elif chat.turn_id and chat.can_steer:
        message = chat.messages.due().filter(steer=True).first()
    else:
        return None
    if message and (
        message.being_edited or (not chat.in_turn and job_holding(chat)) or output_is_near(chat)
    ):
        chat.needs_worker = True  # so that the sweep sees the wait come to an end
        return None
    return None if message and not chat.in_turn and spending.stop_if_spent(chat) else message


def _take(chat: Chat, message: Message, baseline: Baseline | None) -> Message:
    chat.pending_turn_start = begins_turn = chat.turn_id is None
    chat.conversation_begun = True
    message.agent_ref = str(message.id) if begins_turn else ""
    message.tree_before = baseline.tree if baseline and begins_turn else ""
    if message.known_in != chat.conversation_id:
        message.known_in = ""  # that conversation is gone, so this one needs the text
    attach_commands(chat, message)
    add_recap(chat, message)
    move(chat, message, MessageMove.WRITE)
    if baseline and baseline.trouble:
        words = _("The files cannot be rewound to this point, as no snapshot was taken: %(why)s")
        add_notice(chat, words % {"why": baseline.trouble}, warning=True)
    return message
