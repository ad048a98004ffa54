"""Settling a chat once its provider is gone. Every way of going ends here."""

from dataclasses import dataclass, replace
from enum import Enum, auto
from uuid import UUID

from orca_web.platform.english import _
from sessions_app.actions.chats.delivery import move, reject_due
from sessions_app.actions.chats.journal import add_notice, report_problem
from sessions_app.actions.ledger import operation, record
from sessions_app.actions.provider import turns
from sessions_app.actions.provider.leases import release, want_start
from sessions_app.actions.provider.recording import forget_conversation
from sessions_app.actions.transaction import call_worker, changing, changing_as_owner, derive_status
from sessions_app.models import Chat, Message, Operation, Turn
from sessions_app.queries import problems, sandbox_policy
from sessions_app.queries.serializers import ChatAnswer, serialize_chat
from sessions_app.rules.lease import Claim, OwnerVerdict
from sessions_app.rules.messages import MessageMove
from sessions_app.rules.problems import Code, Problem
from sessions_app.rules.refusals import Refusal


@dataclass(frozen=True)
class Ending:
    """What the provider's end means, by what the chat was doing. The default means nothing."""

    if_starting: Problem | None = None
    if_in_turn: Problem | None = None
    unexpected: bool = False
    replace_if_held: bool = False


class Evidence(Enum):
    """What is known of a message that was written and not acknowledged."""

    NONE = auto()
    NEVER_READ = auto()
    IN_TRANSCRIPT = auto()
    ACKNOWLEDGED = auto()  # to a worker that did not get to store it


def message_in_flight(claim: Claim) -> Message | None:
    in_flight = Message.objects.sending().filter(chat=claim.chat_id, fence=claim.fence)
    return in_flight.select_related("chat").first()


def settle(claim: Claim, ending: Ending, evidence: Evidence) -> None:
    with changing_as_owner(claim) as chat:
        _settle(chat, ending, evidence)


@operation
def release_unverifiable_lease(asked: Operation, chat_id: UUID) -> ChatAnswer:
    """For a host that will never return. We have no proof, so the ledger says who decided."""
    with changing(chat_id) as chat:
        if chat.lease.verdict is not OwnerVerdict.UNVERIFIABLE:
            raise Refusal(
                "lease_not_lost", _("This lease is released, or its worker is answering.")
            )
        lost = replace(problems.worker_lost(), owner_verdict=OwnerVerdict.UNVERIFIABLE)
        _settle(chat, Ending(if_in_turn=lost), Evidence.NONE)
        derive_status(chat)
        return record(asked, serialize_chat(chat), chat.parent or chat)


def _settle(chat: Chat, ending: Ending, evidence: Evidence) -> None:
    stopped = chat.stop_requested_at is not None
    for message in chat.messages.sending():
        _settle_message(chat, message, ending, evidence)

    if chat.lease.starting and ending.if_starting and not stopped:
        again = _fail_start(chat, ending.if_starting)
        turns.close_turn(chat, Turn.State.FAILED)  # the agent may have begun one by itself
    else:
        if chat.in_turn and ending.if_in_turn and not stopped:
            turns.fail_turn(chat, ending.if_in_turn)
        elif chat.in_turn:
            turns.stop_turn(chat)
        again = not stopped and _replace_for_hold(chat, ending)

    turns.interrupt_work(chat)
    chat.requests.filter(awaited=True).update(awaited=False, secret_answers={})
    chat.background_tasks = 0
    chat.stop_requested_at, chat.stop_forced = None, False
    release(chat)
    if again:
        want_start(chat)
    elif chat.messages.due().exists():
        call_worker(chat)


def _settle_message(chat: Chat, message: Message, ending: Ending, evidence: Evidence) -> None:
    if evidence in (Evidence.IN_TRANSCRIPT, Evidence.ACKNOWLEDGED):
        move(chat, message, MessageMove.ACKNOWLEDGE)
    elif evidence is Evidence.NONE:
        move(chat, message, MessageMove.LOSE_TRACK, ending.if_in_turn)
    else:
        move(chat, message, MessageMove.TAKE_BACK)
        if chat.stop_requested_at:
            move(chat, message, MessageMove.WITHDRAW)
        elif ending.unexpected and message.start_at:
            # It has had its one start; a second could be the first of an endless series.
            move(chat, message, MessageMove.REJECT, ending.if_in_turn)
        else:
            chat.pending_turn_start = False


def _replace_for_hold(chat: Chat, ending: Ending) -> bool:
    if not chat.viewings.holding().exists() or sandbox_policy.would_run_unconfined(chat):
        return False
    if ending.unexpected and not chat.recovered:
        chat.recovered = True
        return True
    return ending.replace_if_held


def _fail_start(chat: Chat, problem: Problem) -> bool:
    """Returns whether to start afresh, which loses nothing if no turn was ever completed."""
    if chat.is_prewarmed:
        return False  # its first message will try again, and say what is wrong by then
    lost = problem.code == Code.CONVERSATION_LOST
    if lost and chat.conversation_begun and not chat.conversation_has_history:
        forget_conversation(chat)
        notice = _("%(agent)s had saved nothing of this chat, so it starts without what is above.")
        add_notice(chat, notice % {"agent": chat.agent_label})
        return True
    rejected = reject_due(chat, problem)
    again = next((message for message in rejected if not message.automatic), None)
    report_problem(chat, problem, again=again, start_only=not again)
    return False
