"""Starting, following, cancelling and ending host jobs. Their handlers are in `runtime/jobs`."""

from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from typing import Any
from uuid import UUID

from django.core.exceptions import ObjectDoesNotExist
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.module_loading import import_string

from orca_web.platform.english import _
from orca_web.platform.text import storable
from sessions_app import job_kinds, notifications
from sessions_app.actions.chats.delivery import reject_due
from sessions_app.actions.chats.journal import add_notice, call_for_attention
from sessions_app.actions.job_queue import add_job, wait_for
from sessions_app.actions.ledger import operation, record
from sessions_app.actions.transaction import announce, changing, in_lock_order
from sessions_app.actions.worktrees.diff_stats import measure_soon
from sessions_app.models import Chat, HostJob, Operation, Worktree
from sessions_app.models.choices import move_rows
from sessions_app.queries.hosts import require_worker
from sessions_app.queries.serializers import JobAnswer, serialize_job
from sessions_app.rules.alerts import AlertEvent
from sessions_app.rules.jobs import CANCELLED, OPEN, HostJobMove, HostJobState
from sessions_app.rules.messages import MessageState
from sessions_app.rules.problems import Code, Problem
from sessions_app.rules.refusals import NotFound, Refusal

NEVER = datetime(9000, 1, 1, tzinfo=UTC)


@transaction.atomic
def enqueue(
    asked: Operation,
    worktree: Worktree,
    kind: str,
    arguments: dict[str, Any],
    *,
    chat: Chat | None = None,
    undoes: HostJob | None = None,
) -> JobAnswer:
    # A merge or a removal must not lie in wait for a worker that may come days later.
    require_worker(worktree.repository.host)
    job = add_job(
        worktree=worktree, kind=kind, arguments=storable(arguments), chat=chat, undoes=undoes
    )
    announce(worktree.id)
    return record(asked, serialize_job(job), chat)


def find_job(job_id: UUID) -> HostJob:
    found = HostJob.objects.listed().select_related("worktree__repository__host")
    if job := found.filter(id=job_id).first():
        return job
    raise NotFound(_("There is no such job."))


def outcome_of(begun: JobAnswer) -> JobAnswer:
    job = _once_ended(begun)
    if job.state == HostJobState.FAILED:
        raise Refusal(job.error_code, job.error)
    return serialize_job(job)


def _once_ended(begun: JobAnswer) -> HostJob:
    ended = HostJob.objects.filter(id=begun["id"]).exclude(state__in=OPEN)
    return wait_for(ended, "job_running", _("This is still running."))


@operation
def cancel(asked: Operation, job_id: UUID) -> JobAnswer:
    """One that has not begun never will, and one that is running is asked to stop.

    For one that has failed, this puts away its card.
    """
    with transaction.atomic():
        job = call_off(find_job(job_id).id)
        announce(job.target.id)
        return record(asked, serialize_job(job))


def call_off(job_id: UUID) -> HostJob:
    this = HostJob.objects.filter(id=job_id)
    job = this.select_for_update(no_key=True).get()
    if job.is_open and not job.tries:
        fail(job, CANCELLED, _("This was cancelled before it began."))
    elif not (job.kind == job_kinds.SETUP or (job.is_open and job.traits.stoppable)):
        _refuse_unless_failed(job)
    this.update(cancelled=True)
    return this.get()


def once_stopped(cancelled: JobAnswer) -> JobAnswer:
    """Waits for the job to end, since it may turn out to have been too far on to stop."""
    if cancelled["kind"] == job_kinds.SETUP:
        return cancelled
    job = _once_ended(cancelled)
    _refuse_unless_failed(job)
    return serialize_job(job)


def _refuse_unless_failed(job: HostJob) -> None:
    if job.is_open:
        message = _("This has begun, and cannot be stopped half-way. It will soon be done.")
        raise Refusal("not_cancellable", message)
    if job.state == HostJobState.DONE:
        raise Refusal("not_cancellable", _("It was too late to cancel: this is already done."))


def note(job: HostJob, **progress: object) -> None:
    job.result |= storable(progress)
    job.save(update_fields=["result"])


def show_output(job: HostJob, output: str) -> bool:
    """Returns whether the user has cancelled it."""
    if output != job.output:
        job.output = output
        job.save(update_fields=["output"])
        announce(job.target.id)
    return HostJob.objects.filter(id=job.id, cancelled=True).exists()


def set_aside(job: HostJob) -> None:
    """It stays open, and holds up nothing, until other work finishes it or fails it."""
    wanted = HostJob.objects.filter(id=job.id, cancelled=False)
    if not move_rows(wanted, HostJobMove.SET_ASIDE, worker=None, tries=0, run_after=NEVER):
        raise Refusal(CANCELLED, _("This was cancelled."))
    job.state = HostJobMove.SET_ASIDE.target


@transaction.atomic
def finish(job: HostJob, **result: object) -> None:
    note(job, **result)
    _close(job, HostJobMove.FINISH)


@transaction.atomic
def fail(job: HostJob, code: str, cause: str) -> None:
    cause, job.error_code = storable(cause), code
    # So that an undo that failed can be tried again.
    _close(job, HostJobMove.FAIL, error_code=code, error=cause, undoes=None)
    if job.traits.on_failure:
        with suppress(ObjectDoesNotExist, NotFound):  # what it was for has been deleted
            import_string(job.traits.on_failure)(job, cause)
    # What was sent meanwhile counted on this job.
    if job.kind in (job_kinds.SETUP, job_kinds.RECREATE):
        turn_back_messages(job.target.chats.all(), cause)
    elif job.chat_id:
        turn_back_messages(Chat.objects.filter(id=job.chat_id), cause)
    if job.chat_id and job.traits.holds == "chat":
        with changing(job.chat_id) as chat:
            add_notice(chat, cause, warning=True)
            chat.archived_at = timezone.now()
            chat.conversations.all().delete()


def turn_back_messages(chats: QuerySet[Chat], cause: str) -> None:
    for chat_id in in_lock_order(chats.filter(messages__state=MessageState.QUEUED)):
        with changing(chat_id) as chat:
            if not chat.in_turn and reject_due(chat, Problem(Code.WORKTREE_UNREADY, cause)):
                call_for_attention(chat, AlertEvent.FAILED)


def _close(job: HostJob, move: HostJobMove, **fields: object) -> None:
    this, job.state = HostJob.objects.filter(id=job.id), move.target
    move_rows(this, move, **fields, worker=None, ended_at=timezone.now())
    if not job.traits.kept:
        this.delete()
    if job.worktree:  # the wake is for the chats that it held
        transaction.on_commit(partial(notifications.wake, job.host_id))
        announce(job.worktree.id)
    if job.worktree and job.traits.label:
        measure_soon(job.worktree)
