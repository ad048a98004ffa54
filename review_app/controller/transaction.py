"""The one way to change a task: inside a change of its chat, and then `commit`.

A reviewer's chat is locked only after its parent, and its own changes lock nothing else.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from django.utils import timezone

from review_app import wording
from review_app.models import Review, Task, TaskEvent
from review_app.rules.states import BY_THE_USER, UNDER_WAY, Phase, phase_of
from sessions_app.actions.chats.journal import call_for_attention, save_item
from sessions_app.actions.transaction import changing
from sessions_app.models import Chat, Turn
from sessions_app.rules.alerts import AlertEvent
from sessions_app.rules.status import Supervision


def latest_task(chat: Chat) -> Task | None:
    task = chat.tasks.select_related("review").order_by("number").last()
    if task and task.review:
        task.review.task, task.review.chat = task, chat
    return task


def open_task(chat: Chat) -> Task | None:
    task = latest_task(chat)
    return None if task is None or task.finished else task


def current_phase(task: Task) -> Phase:
    review = task.open_review
    under_review = review is not None and not review.observes
    return phase_of(task.stage, paused=bool(task.pause_reason), under_review=under_review)


def commit(task: Task) -> None:
    chat, before = task.chat, task.phase
    task.phase = current_phase(task)
    if task.phase not in UNDER_WAY:
        task.due_at = timezone.now() if task.repair.get("confirmed") else None
    if task.review and (task.unsaved_events or task.open_review):
        save_review(task.review)  # its card says what comes next, so it changes with the task
    task.save()
    TaskEvent.objects.bulk_create(
        TaskEvent(task=task, phase=task.phase, **event) for event in task.unsaved_events
    )
    task.unsaved_events.clear()
    chat.supervision = _for_sidebar(task)
    needs_user = chat.supervision in (Supervision.APPROVAL, Supervision.BLOCKED)
    if task.phase != before and (needs_user or task.phase == Phase.COMPLETE):
        call_for_attention(chat, _news_of(task))


def commit_review(review: Review) -> None:
    """With its task, if it has one."""
    if review.task:
        commit(review.task)
        return
    save_review(review)
    if not open_task(review.chat):  # nothing waits on one that is paused
        review.chat.supervision = (
            Supervision.REVIEWING if review.is_open and not review.pause_reason else ""
        )


def save_review(review: Review) -> None:
    review.save()
    review.card.text = wording.as_text(review)
    save_item(review.chat, review.card)


@contextmanager
def changing_reviewer(review: Review) -> Iterator[Chat]:
    assert review.reviewer_id
    with changing(review.reviewer_id) as reviewer:
        yield reviewer
    review.seen_reviewer_revision = reviewer.revision


def count(task: Task, streak: str, happened: bool) -> int:
    """How often in a row it has now happened."""
    task.streaks[streak] = times = task.streaks.get(streak, 0) + 1 if happened else 0
    return times


def start_observing(task: Task) -> None:
    task.observed_seq, task.observed_at = task.chat.last_seq, timezone.now()
    count(task, "rounds", False)


def start_afresh(task: Task) -> None:
    """The user wants it to go on, and has seen whatever happened until now."""
    chat = task.chat
    ended = chat.turns.exclude(state=Turn.State.RUNNING).order_by("id").last()
    task.seen_turn = ended.id if ended else 0
    task.pause_reason, task.blocker, task.streaks, task.worker = "", "", {}, None
    task.turn_wanted = True
    start_observing(task)


def _news_of(task: Task) -> AlertEvent | None:
    """None if an error, or the task's landing, is what the user is told of."""
    if task.phase == Phase.COMPLETE:
        return None if task.lands else AlertEvent.READY
    if task.phase == Phase.AWAITING_APPROVAL:
        return AlertEvent.PLAN
    return None if task.chat.error_item_id else AlertEvent.PAUSED


def _for_sidebar(task: Task) -> str:
    if task.phase == Phase.PAUSED:
        return "" if task.pause_reason in BY_THE_USER else Supervision.BLOCKED
    if task.phase == Phase.AWAITING_APPROVAL:
        return Supervision.APPROVAL
    if task.finished:
        return ""
    if task.open_review:
        return Supervision.REVIEWING
    goes_on = task.settings.automatic_continuation or task.turn_wanted or task.chat.in_turn
    return Supervision.RUNNING if goes_on or task.chat.messages.due() else Supervision.BLOCKED
