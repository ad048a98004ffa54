"""The one way to change a task: inside a change of its chat, and then `commit`.

A reviewer's chat is locked only after its parent, and its own changes lock nothing else.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db.models import Max
from django.utils import timezone

from review_app import wording
from review_app.models import Job, Task, TaskEvent
from review_app.rules.states import BY_THE_USER, UNDER_WAY, Phase, phase_of
from sessions_app.actions.changes import changing
from sessions_app.actions.delivery import withdraw_prompts
from sessions_app.actions.journal import call_for_attention, save_item
from sessions_app.models import Chat, Turn
from sessions_app.rules.status import Supervision


def latest_task(chat: Chat, *, ad_hoc: bool = False) -> Task | None:
    task = chat.tasks.filter(ad_hoc=ad_hoc).select_related("job").order_by("number").last()
    return task and _joined(task)


def open_task(chat: Chat) -> Task | None:
    task = latest_task(chat)
    return None if task is None or task.finished else task


def latest_tasks(chat: Chat) -> list[Task]:
    """A /review may run beside a task. The task comes last, so that it has the last word."""
    latest = chat.tasks.values("ad_hoc").annotate(last=Max("number")).values("last")
    found = chat.tasks.filter(number__in=latest).select_related("job").order_by("-ad_hoc")
    return list(map(_joined, found))


def _joined(task: Task) -> Task:
    if task.job:
        task.job.task = task
    return task


def next_number(chat: Chat) -> int:
    return chat.tasks.count() + 1


def withdraw_own_prompts(task: Task) -> None:
    if not task.ad_hoc:
        withdraw_prompts(task.chat)


def note(task: Task, what: str, detail: str = "") -> None:
    task.revision += 1
    task.unsaved_events.append({"revision": task.revision, "what": what, "detail": detail})


def current_phase(task: Task) -> Phase:
    job = task.open_job
    under_review = job is not None and not job.observes
    return phase_of(task.stage, paused=bool(task.pause_reason), under_review=under_review)


def commit(task: Task) -> None:
    chat, before = task.chat, task.phase
    task.phase = current_phase(task)
    if task.phase not in UNDER_WAY:
        task.due_at = timezone.now() if task.repair.get("confirmed") else None
    if task.job and (task.unsaved_events or task.open_job):
        save_job(task.job)  # its card says what comes next, so it changes with the task
    task.save()
    TaskEvent.objects.bulk_create(
        TaskEvent(task=task, phase=task.phase, **event) for event in task.unsaved_events
    )
    task.unsaved_events.clear()
    standing = _for_sidebar(task)
    needs_user = standing in (Supervision.APPROVAL, Supervision.BLOCKED)
    if not task.ad_hoc:
        chat.supervision = standing
    elif not open_task(chat):
        chat.supervision = "" if needs_user else standing  # nothing waits on a /review
    if task.phase != before and (needs_user or task.phase == Phase.COMPLETE):
        call_for_attention(chat)


def save_job(job: Job) -> None:
    job.save()
    job.card.text = wording.as_text(job)
    save_item(job.task.chat, job.card)


@contextmanager
def changing_reviewer(job: Job) -> Iterator[Chat]:
    assert job.reviewer_id
    with changing(job.reviewer_id) as reviewer:
        yield reviewer
    job.seen_revision = reviewer.revision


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
    task.pause_reason, task.streaks, task.worker = "", {}, None
    task.turn_wanted = True
    start_observing(task)


def _for_sidebar(task: Task) -> str:
    if task.phase == Phase.PAUSED:
        return "" if task.pause_reason in BY_THE_USER else Supervision.BLOCKED
    if task.phase == Phase.AWAITING_APPROVAL:
        return Supervision.APPROVAL
    if task.finished:
        return ""
    if task.open_job:
        return Supervision.REVIEWING
    goes_on = task.settings.automatic_continuation or task.turn_wanted or task.chat.in_turn
    return Supervision.RUNNING if goes_on or task.chat.messages.due() else Supervision.BLOCKED
