"""Opening and closing turns. Every function here runs inside a change."""

from datetime import UTC, datetime
from typing import Any

from django.utils import timezone

from orca_web.platform.english import _
from sessions_app.actions.chats.delivery import pause_queue
from sessions_app.actions.chats.domain_cards import give_up_on
from sessions_app.actions.chats.journal import (
    add_item,
    call_for_attention,
    clear_problem,
    report_problem,
)
from sessions_app.actions.chats.stoppages import report_stoppage
from sessions_app.actions.provider import spending
from sessions_app.models import Chat, Item, Message, Request, Turn
from sessions_app.providers.events import Usage
from sessions_app.rules.alerts import AlertEvent
from sessions_app.rules.domains import CARD
from sessions_app.rules.messages import MessageState
from sessions_app.rules.problems import Code, Problem
from sessions_app.rules.status import UNDER_WAY
from sessions_app.supervision import supervisor


def start_turn(chat: Chat) -> None:
    if chat.turn_id is None:
        chat.turn = chat.turns.create(prompt=_prompt(chat))
        chat.pending_turn_start = False
        clear_problem(chat)


def complete_turn(chat: Chat, usage: Usage | None) -> None:
    if chat.turn and chat.conversation_begun:
        chat.conversation_has_history = True
    chat.recovered = False
    close_items(chat, Item.State.DONE, kind__in=[Item.Kind.ASSISTANT, Item.Kind.REASONING])
    if not chat.background_tasks:
        interrupt_work(chat)
    more_follows = chat.messages.due().exists() or chat.error_item_id
    if chat.turn:
        add_item(chat, Item.Kind.TURN, data=_measures(chat, usage))
        more_follows = supervisor().turn_completed(chat) or more_follows
    if chat.supervision not in UNDER_WAY:
        call_for_attention(chat, None if more_follows else AlertEvent.FINISHED)
    close_turn(chat, Turn.State.COMPLETED)


def stop_turn(chat: Chat, usage: Usage | None = None) -> None:
    _interrupt_turn(chat)
    data = _measures(chat, usage)
    add_item(chat, Item.Kind.TURN, state=Item.State.INTERRUPTED, text=_("Stopped"), data=data)
    chat.last_activity_at = timezone.now()
    close_turn(chat, Turn.State.STOPPED)


def fail_turn(
    chat: Chat, problem: Problem, usage: Usage | None = None, resets_at: int | None = None
) -> None:
    _interrupt_turn(chat)
    if "input_tokens" in (measures := _measures(chat, usage)):
        add_item(chat, Item.Kind.TURN, state=Item.State.FAILED, data=measures)
    prompt = _prompt(chat)
    # A message that was never acknowledged has a "Send again" of its own.
    again = prompt if prompt and prompt.state == MessageState.DELIVERED else None
    if problem.code == Code.RATE_LIMITED:
        report_stoppage(chat, problem, _believable(resets_at), again=again, cut_a_turn=True)
    else:
        report_problem(chat, problem, again=again)
        pause_queue(chat)
    close_turn(chat, Turn.State.FAILED)


def _interrupt_turn(chat: Chat) -> None:
    """What earlier turns left in the background goes on."""
    if chat.turn and chat.background_tasks:
        interrupt_work(chat, created_at__gte=chat.turn.started_at)
    else:
        interrupt_work(chat)


def interrupt_work(chat: Chat, **which: Any) -> None:
    chat.requests.filter(awaited=True, state=Request.State.OPEN).update(
        state=Request.State.INTERRUPTED
    )
    close_items(chat, Item.State.INTERRUPTED, **which)


def close_items(chat: Chat, state: str, **which: Any) -> None:
    still_open = chat.items.filter(state=Item.State.OPEN, **which).exclude(kind=Item.Kind.COMMAND)
    still_open.update(state=state, revision=chat.revision, updated_at=timezone.now())


def _prompt(chat: Chat) -> Message | None:
    """The message that this turn answers; None for a turn that the agent began by itself."""
    if chat.turn:
        return chat.turn.prompt
    # A command has a fence too, but was never written, and PostgreSQL sorts a null last.
    written = chat.messages.filter(fence=chat.lease.fence, written_at__isnull=False)
    return written.order_by("written_at").last() if chat.pending_turn_start else None


def _measures(chat: Chat, usage: Usage | None) -> dict[str, float]:
    measures: dict[str, float] = {}
    if chat.turn:
        # An ACP agent's turn is known to have begun only at its first output.
        prompt = chat.turn.prompt
        began = (prompt and prompt.agent_ref and prompt.written_at) or chat.turn.started_at
        measures["seconds"] = (timezone.now() - began).total_seconds()
    return measures | spending.count(chat, chat.turn, usage)


def close_turn(chat: Chat, state: str) -> None:
    if chat.background_tasks:  # otherwise all that was open has been interrupted
        give_up_on(chat, chat.requests.filter(awaited=True, kind=CARD))
    chat.turns.filter(id=chat.turn_id or 0).update(state=state, ended_at=timezone.now())
    chat.turn = None
    # A message written during this turn, and not yet taken, will begin the next.
    chat.pending_turn_start = chat.messages.sending().exists()


def _believable(resets_at: int | None) -> datetime | None:
    """A gateway may pass on any number, such as a time in milliseconds."""
    if resets_at and abs(resets_at - timezone.now().timestamp()) < 366 * 24 * 3600:
        return datetime.fromtimestamp(resets_at, UTC)
    return None
