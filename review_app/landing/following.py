"""Waiting for an agent to finish, so that its entry can join the queue."""

from uuid import UUID

from django.db.models import F, Q, QuerySet

from orca_web.platform.english import _
from orca_web.platform.prepared import prepared_ids
from review_app.controller import landings
from review_app.models import Landing
from review_app.rules.landings import LandingMove, LandingState
from sessions_app.actions.transaction import changing
from sessions_app.models import Chat, Message, Turn, Worktree
from sessions_app.rules.messages import MessageState
from sessions_app.rules.status import UNDER_WAY


@prepared_ids
def chats_to_reconcile(**which: object) -> QuerySet[Landing, UUID]:
    changed = Landing.objects.filter(chat__revision__gt=F("seen_revision"), **which)
    return changed.values_list("chat", flat=True)


def reconcile(chat_id: UUID) -> None:
    if not (seen := Chat.objects.filter(id__in=chats_to_reconcile(chat=chat_id)).first()):
        return
    waiting = Landing.objects.filter(chat=seen, seen_revision__isnull=False)
    if is_at_work(seen) and not _task_needs_user(seen):
        # With no change of the chat, which would wake its task, and that us.
        waiting.update(seen_revision=seen.revision)
        return
    with changing(chat_id) as chat:
        for landing in waiting.select_for_update(no_key=True):
            if _task_needs_user(chat):
                words = _("Its task is unfinished, and is waiting for you.")
                landings.ask_user(landing, "agent_unfinished", words)
            elif is_at_work(chat):
                landing.row.update(seen_revision=chat.revision)
            elif trouble := _why_unfinished(chat, landing):
                landings.ask_user(
                    landing, "agent_unfinished", f"{trouble} {landing.reason}".strip()
                )
            elif landing.prompt and others_had_a_hand(landing.prompt):
                words = _(
                    "Other messages were sent while its agent was fixing it, so it may hold work "
                    "that you did not mean to land. Look at its changes first."
                )
                landings.ask_user(landing, "mixed_work", words)
            else:
                with_agent = landing.state == LandingState.WITH_AGENT
                how = LandingMove.REJOIN if with_agent else LandingMove.WAIT
                landings.move(landing, how, **landings.AFRESH, seen_revision=None)
                landings.join_soon(landing)


def chat_at_work(worktree: Worktree) -> Chat | None:
    return next(filter(is_at_work, worktree.chats.listed().filter(archived_at=None)), None)


def is_at_work(chat: Chat) -> bool:
    has_messages = chat.messages.due().exists() or chat.messages.sending().exists()
    return chat.in_turn or has_messages or bool(chat.supervision)


def is_in_a_turn(worktree: Worktree) -> bool:
    return (
        worktree.chats.listed().filter(Q(turn__isnull=False) | Q(pending_turn_start=True)).exists()
    )


def others_had_a_hand(message: Message) -> bool:
    chats = message.chat.worktree.chats.listed()
    since = Message.objects.filter(chat__in=chats, written_at__gte=message.accepted_at)
    return since.exclude(id=message.id).exists() or is_in_a_turn(message.chat.worktree)


def chat_deleted(instance: Chat, **_signal: object) -> None:
    for landing in Landing.objects.filter(chat=instance, seen_revision__isnull=False):
        landings.ask_user(landing, "no_agent", _("The chat that it was waiting for is deleted."))


def _task_needs_user(chat: Chat) -> bool:
    return bool(chat.supervision) and chat.supervision not in UNDER_WAY and not chat.in_turn


def _why_unfinished(chat: Chat, landing: Landing) -> str:
    if chat.stoppage:
        return _("A usage limit or a budget stopped its agent before it had finished.")
    if landing.prompt and landing.prompt.state != MessageState.DELIVERED:
        return _("The message to its agent was not delivered.")
    turn = chat.turns.order_by("id").last()
    if chat.error_item_id or not turn or turn.state == Turn.State.FAILED:
        return _("Its agent failed before it had finished.")
    if turn.state == Turn.State.STOPPED or turn.cut_short:
        return _("Its agent was stopped before it had finished.")
    return ""
