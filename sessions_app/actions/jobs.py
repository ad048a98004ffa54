"""The life of a worktree's jobs. What each kind does is in `runtime/jobs`."""

import time
from functools import partial
from itertools import takewhile
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import F, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from orca_web.queries import Compiled
from orca_web.waiting import pause
from sessions_app import bells
from sessions_app.actions import problems
from sessions_app.actions.answers import JobAnswer, of_job
from sessions_app.actions.changes import changing, in_lock_order
from sessions_app.actions.delivery import reject_due
from sessions_app.actions.hosts import require_worker
from sessions_app.actions.journal import add_notice, call_for_attention
from sessions_app.actions.ledger import operation, record
from sessions_app.actions.measuring import measure_soon
from sessions_app.actions.repositories import announce
from sessions_app.models import Chat, Host, Operation, Worktree, WorktreeJob
from sessions_app.rules.jobs import CANCELLED, FILLS_CHAT, JobKind, JobState
from sessions_app.rules.messages import MessageState
from sessions_app.rules.problems import Code, Problem
from sessions_app.rules.refusals import NotFound, Refusal, Unavailable
from sessions_app.rules.text import storable

PATIENCE = 60  # seconds


@transaction.atomic
def enqueue(
    asked: Operation,
    worktree: Worktree,
    kind: JobKind,
    arguments: dict[str, Any],
    *,
    chat: Chat | None = None,
    undoes: WorktreeJob | None = None,
) -> JobAnswer:
    # A merge or a removal must not lie in wait for a worker that may come days later.
    require_worker(worktree.repository.host)
    job = worktree.jobs.create(kind=kind, arguments=storable(arguments), chat=chat, undoes=undoes)
    transaction.on_commit(partial(bells.wake, worktree.repository.host_id))
    announce(worktree.id)
    return record(asked, of_job(job), chat)


def find_job(job_id: UUID) -> WorktreeJob:
    found = WorktreeJob.objects.select_related("worktree__repository__host").filter(id=job_id)
    if job := found.first():
        return job
    raise NotFound(_("There is no such job."))


def outcome_of(begun: JobAnswer) -> JobAnswer:
    job = _once_ended(begun)
    if job.state == JobState.FAILED:
        raise Refusal(job.error_code, job.error)
    return of_job(job)


def _once_ended(begun: JobAnswer) -> WorktreeJob:
    deadline = time.monotonic() + PATIENCE
    while (job := WorktreeJob.objects.get(id=begun["id"])).is_open:
        if time.monotonic() > deadline:
            message = _("This is still running. Repeat the request to go on waiting.")
            raise Unavailable("job_running", message)
        pause(0.02)
    return job


@operation
def cancel(asked: Operation, job_id: UUID) -> JobAnswer:
    """One that has not begun never will, and one that is running is asked to stop.

    For one that has failed, this puts away its card.
    """
    job = find_job(job_id)
    this = WorktreeJob.objects.filter(id=job.id)
    with transaction.atomic():
        if this.open().filter(tries=0).update(cancelled=True, state=JobState.FAILED):
            fail(job, CANCELLED, _("This was cancelled before it began."))
        else:
            job = this.select_for_update(no_key=True).get()
            if not (job.kind == JobKind.SETUP or (job.is_open and job.is_stoppable)):
                _refuse_unless_failed(job)
            this.update(cancelled=True)
        announce(job.worktree_id)
        return record(asked, of_job(this.get()))


def once_stopped(cancelled: JobAnswer) -> JobAnswer:
    """Waits for the job to end, since it may turn out to have been too far on to stop."""
    if cancelled["kind"] == JobKind.SETUP:
        return cancelled
    job = _once_ended(cancelled)
    _refuse_unless_failed(job)
    return of_job(job)


def _refuse_unless_failed(job: WorktreeJob) -> None:
    if job.is_open:
        message = _("This has begun, and cannot be stopped half-way. It will soon be done.")
        raise Refusal("not_cancellable", message)
    if job.state == JobState.DONE:
        raise Refusal("not_cancellable", _("It was too late to cancel: this is already done."))


@Compiled
def _open_jobs(host_id: UUID) -> QuerySet[WorktreeJob]:
    found = WorktreeJob.objects.open().filter(worktree__repository__host=host_id)
    found = found.exclude(worktree__state=Worktree.State.CREATING).select_related("worktree")
    return found.order_by("state", "created_at").defer("output", "result")  # "running" is first


def claim_jobs(worker_id: UUID, host_id: UUID, *, new: bool = True) -> list[UUID]:
    """The jobs whose turn it is, if they are free or already this worker's."""
    due = _due(host_id)
    if new and any(not job.worker_id for job in due):
        with transaction.atomic():
            # Or two workers could each start one of two jobs that must take turns.
            Host.objects.select_for_update(no_key=True).get(id=host_id)
            due = _due(host_id)
            for job in due:
                free = WorktreeJob.objects.open().filter(id=job.id, worker=None)
                if free.update(state=JobState.RUNNING, worker=worker_id):
                    job.worker_id = worker_id
                    announce(job.worktree_id)
    return [job.id for job in due if job.worker_id == worker_id]


def jobs_ahead_of(job: WorktreeJob) -> list[WorktreeJob]:
    line = _open_jobs(job.worktree.repository.host_id)
    earlier = takewhile(lambda other: other.id != job.id, line)
    return [other for other in earlier if other.touches & job.touches]


def _due(host_id: UUID) -> list[WorktreeJob]:
    due, touched = [], set[tuple[UUID, str]]()
    for job in _open_jobs(host_id):
        if job.state == JobState.RUNNING or touched.isdisjoint(job.touches):
            due.append(job)
        touched |= job.touches
    return due


def begin_try(job_id: UUID, worker_id: UUID) -> WorktreeJob | None:
    ours = WorktreeJob.objects.filter(id=job_id, state=JobState.RUNNING, worker=worker_id)
    return find_job(job_id) if ours.update(tries=F("tries") + 1) else None


def note(job: WorktreeJob, **progress: object) -> None:
    job.result |= storable(progress)
    job.save(update_fields=["result"])


def show_output(job: WorktreeJob, output: str) -> bool:
    """Returns whether the user has cancelled it."""
    if output != job.output:
        job.output = output
        job.save(update_fields=["output"])
        announce(job.worktree_id)
    return WorktreeJob.objects.filter(id=job.id, cancelled=True).exists()


@transaction.atomic
def finish(job: WorktreeJob, **result: object) -> None:
    note(job, **result)
    _close(job, state=JobState.DONE)


@transaction.atomic
def fail(job: WorktreeJob, code: str, cause: str) -> None:
    cause = storable(cause)
    # So that an undo that failed can be tried again.
    _close(job, state=JobState.FAILED, error_code=code, error=cause, undoes=None)
    # What was sent meanwhile counted on this job.
    if job.kind in (JobKind.SETUP, JobKind.RECREATE):
        turn_back_messages(job.worktree.chats.all(), cause)
    elif job.chat_id:
        turn_back_messages(Chat.objects.filter(id=job.chat_id), cause)
    if job.chat_id and job.kind in FILLS_CHAT:
        with changing(job.chat_id) as chat:
            add_notice(chat, cause, warning=True)
            chat.archived_at = timezone.now()
            chat.conversations.all().delete()


def turn_back_messages(chats: QuerySet[Chat], cause: str) -> None:
    for chat_id in in_lock_order(chats.filter(messages__state=MessageState.QUEUED)):
        with changing(chat_id) as chat:
            if not chat.in_turn and reject_due(chat, Problem(Code.WORKTREE_UNREADY, cause)):
                call_for_attention(chat)


def usable(worktree: Worktree) -> Worktree:
    problems.require_present(worktree)
    if not worktree.repository.is_git:
        raise Refusal("not_a_repository", _("This is a plain folder, with no git history."))
    if worktree.state == Worktree.State.CREATING:
        raise Unavailable("worktree_preparing", _("The worktree is still being created."))
    return worktree


def _close(job: WorktreeJob, **fields: object) -> None:
    WorktreeJob.objects.filter(id=job.id).update(**fields, worker=None, ended_at=timezone.now())
    transaction.on_commit(partial(bells.wake, job.worktree.repository.host_id))
    measure_soon(job.worktree)
    announce(job.worktree_id)
