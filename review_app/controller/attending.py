"""A worker's look at a task: make every move that the facts call for."""

from datetime import datetime
from uuid import UUID

from django.db.models import F, Q, QuerySet
from django.utils import timezone

from orca_web.queries import Compiled
from review_app.controller import attempts, checks, continuation, jobs, repairs
from review_app.controller.changes import commit, current_phase, latest_tasks
from review_app.controller.pausing import pause
from review_app.evidence import files
from review_app.evidence.files import Files
from review_app.models import Check, Task
from review_app.rules.states import OPEN, UNDER_WAY, WORKING, Pause
from sessions_app.actions.changes import changing
from sessions_app.models import Worker


@Compiled
def owed_chats(host_id: UUID, now: datetime) -> QuerySet[Task, UUID]:
    owed = owed_tasks(now).filter(chat__worktree__repository__host=host_id)
    return owed.values_list("chat", flat=True).distinct()


def owed_tasks(now: datetime | None = None) -> QuerySet[Task]:
    changed = Q(chat__revision__gt=F("seen_revision")) | Q(
        job__state__in=OPEN, job__reviewer__revision__gt=F("job__seen_revision")
    )
    due = Q(due_at__lte=now or timezone.now())
    return Task.objects.filter(Q(phase__in=UNDER_WAY) | due).filter(changed | due)


def attend(chat_id: UUID, worker_id: UUID, begun: list[Check]) -> None:
    """Adds to `begun` the checks that the caller is to run, before they are committed."""
    owed = owed_tasks().filter(chat=chat_id).first()
    if owed is None:
        return
    try:
        _attend(chat_id, worker_id, None, begun)
    except attempts.FilesWanted:  # which has undone the whole change
        _attend(chat_id, worker_id, files.files_now(owed.chat.worktree), begun)


def _attend(chat_id: UUID, worker_id: UUID, now: Files | None, begun: list[Check]) -> None:
    with changing(chat_id) as chat:
        for task in latest_tasks(chat):
            confirmed = task.repair.get("confirmed")
            if not (confirmed or current_phase(task) in UNDER_WAY):
                continue
            task.due_at, task.seen_revision = None, chat.revision
            if confirmed and now is None:
                raise attempts.FilesWanted
            if confirmed and now:
                repairs.reopen(task, now)
            if current_phase(task) in UNDER_WAY:
                _make_moves(task, worker_id, now)
            if task.open_job and not task.pause_reason:
                if ours := checks.begin_next(task.open_job):
                    task.worker_id = worker_id  # or its death would leave the check running
                begun += ours
            commit(task)


def _make_moves(task: Task, worker_id: UUID, now: Files | None) -> None:
    chat = task.chat
    task.worker_id = task.attendant or worker_id
    if not Worker.objects.filter(id=task.worker_id, stopped_at=None).exists():
        pause(task, Pause.RESTART)
    elif chat.worktree.is_gone:
        pause(task, Pause.AGENT_FAILED)
    elif not task.ad_hoc:
        continuation.count_turns(task)

    if task.open_job and not task.pause_reason:
        jobs.follow_the_check(task.open_job)
        attempts.advance(task.open_job, now)
    if current_phase(task) in WORKING and not task.open_job:
        if chat.error_item_id and not chat.in_turn:
            pause(task, Pause.AGENT_FAILED)
            return
        continuation.observe(task)
        if job := task.open_job:
            attempts.advance(job, now)
        else:
            continuation.go_on(task)
    if task.open_job:
        task.due_at = task.open_job.due_at
