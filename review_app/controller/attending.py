"""A worker's look at a task: make every move that the facts call for."""

from uuid import UUID

from django.db.models import F, Q, QuerySet
from django.utils import timezone

from review_app.controller import attempts, continuation, repairs
from review_app.controller.changes import UNDER_WAY, commit, current_phase, latest_task
from review_app.controller.pausing import pause
from review_app.models import Task
from review_app.rules.states import OPEN, WORKING, Pause
from sessions_app.actions.changes import changing
from sessions_app.models import Worker


def owed_tasks() -> QuerySet[Task]:
    changed = Q(chat__revision__gt=F("seen_revision")) | Q(
        job__state__in=OPEN, job__reviewer__revision__gt=F("job__seen_revision")
    )
    due = Q(due_at__lte=timezone.now())
    return Task.objects.filter(Q(phase__in=UNDER_WAY) | due).filter(changed | due)


def attend(chat_id: UUID, worker_id: UUID) -> None:
    owed = owed_tasks().filter(chat=chat_id).first()
    if owed is None:
        return
    # Before the lock, since git may be slow.
    files = repairs.files_now(owed.chat.worktree) if owed.repair.get("confirmed") else None
    with changing(chat_id) as chat:
        task = latest_task(chat)
        if task is None or task.id != owed.id:
            return
        task.due_at, task.seen_revision = None, chat.revision
        if files is not None and task.repair.get("confirmed"):
            repairs.reopen(task, files)
        if current_phase(task) in UNDER_WAY:
            _make_moves(task, worker_id)
        commit(task)


def _make_moves(task: Task, worker_id: UUID) -> None:
    chat = task.chat
    task.worker_id = task.worker_id or worker_id
    if not Worker.objects.filter(id=task.worker_id, stopped_at=None).exists():
        pause(task, Pause.RESTART)
    elif chat.worktree.is_gone:
        pause(task, Pause.AGENT_FAILED)
    else:
        continuation.notice_rewind(task)
        continuation.count_turns(task)

    if task.open_job and not task.pause_reason:
        attempts.advance(task.open_job)
    if current_phase(task) in WORKING and not task.open_job:
        if chat.error_item_id and not chat.in_turn:
            pause(task, Pause.AGENT_FAILED)
            return
        continuation.observe(task)
        if job := task.open_job:
            attempts.advance(job)
        else:
            continuation.go_on(task)
    if task.open_job:
        task.due_at = task.open_job.due_at
