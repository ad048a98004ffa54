"""What a user does with a worktree's changes, and with the worktree itself."""

from collections.abc import Sequence
from dataclasses import asdict
from uuid import UUID

from django.db import transaction
from django.db.models import F, Max, Q, QuerySet

from orca_web.platform.english import _
from orca_web.platform.text import storable
from sessions_app import job_kinds
from sessions_app.actions import jobs
from sessions_app.actions.chats.controls import request_stop
from sessions_app.actions.job_queue import add_job
from sessions_app.actions.jobs import enqueue
from sessions_app.actions.ledger import operation, record
from sessions_app.actions.provider.leases import outdate_providers
from sessions_app.actions.transaction import announce, changing
from sessions_app.actions.worktrees.repositories import find_worktree
from sessions_app.git.worktrees.removal import Saved
from sessions_app.models import HostJob, Operation, Repository, Worktree
from sessions_app.models.choices import move_rows
from sessions_app.queries import problems
from sessions_app.queries.hosts import require_worker
from sessions_app.queries.problems import usable
from sessions_app.queries.serializers import JobAnswer, serialize_job
from sessions_app.rules.jobs import HostJobState
from sessions_app.rules.refusals import BadInput, Refusal
from sessions_app.rules.worktrees import WorktreeMove
from sessions_app.supervision import supervisor


@operation
def commit(
    asked: Operation, worktree_id: UUID, branch: str, message: str, paths: Sequence[str] | None
) -> JobAnswer:
    worktree = usable(find_worktree(worktree_id))
    if not message.strip():
        raise BadInput("message_empty", _("A commit needs a message."))
    chosen = None if paths is None else _some(paths)
    arguments = {"branch": branch, "message": message, "paths": chosen}
    return enqueue(asked, worktree, job_kinds.COMMIT, arguments)


@operation
def discard(asked: Operation, worktree_id: UUID, branch: str, paths: Sequence[str]) -> JobAnswer:
    worktree = usable(find_worktree(worktree_id))
    return enqueue(asked, worktree, job_kinds.DISCARD, {"branch": branch, "paths": _some(paths)})


@operation
def update_from_base(asked: Operation, worktree_id: UUID, branch: str, base: str) -> JobAnswer:
    worktree = usable(find_worktree(worktree_id))
    return enqueue(asked, worktree, job_kinds.UPDATE, {"branch": branch, "base": base})


@operation
def push(asked: Operation, worktree_id: UUID, branch: str) -> JobAnswer:
    return enqueue(asked, usable(find_worktree(worktree_id)), job_kinds.PUSH, {"branch": branch})


@operation
def run_setup(asked: Operation, worktree_id: UUID) -> JobAnswer:
    worktree = usable(find_worktree(worktree_id))
    if not (command := worktree.repository.setup_command):
        raise Refusal("no_setup_command", _("This repository has no setup command."))
    return enqueue(asked, worktree, job_kinds.SETUP, {"command": command})


@operation
def remove(
    asked: Operation, worktree_id: UUID, force: bool, delete_branch: str | None
) -> JobAnswer:
    worktree = find_worktree(worktree_id)
    with transaction.atomic():
        job = add_removal(worktree, force=force, delete_branch=delete_branch)
        return record(asked, serialize_job(job))


def add_removal(worktree: Worktree, *, force: bool, delete_branch: str | None) -> HostJob:
    """Inside a transaction."""
    if not worktree.is_linked:
        raise Refusal("main_checkout", _("This is the repository itself, which is never removed."))
    if worktree.state != Worktree.State.MISSING:
        usable(worktree)
    require_worker(worktree.repository.host)
    worktree.jobs.open().filter(kind=job_kinds.SETUP).update(cancelled=True)
    announce(worktree.id)
    arguments = storable({"force": force, "delete_branch": delete_branch})
    return add_job(worktree=worktree, kind=job_kinds.REMOVE, arguments=arguments)


@operation
def recreate(asked: Operation, worktree_id: UUID) -> JobAnswer:
    worktree = find_worktree(worktree_id)
    if not worktree.is_gone:
        raise Refusal("worktree_present", _("This worktree is still there."))
    if not worktree.is_linked:
        raise Refusal("main_checkout", problems.absence(worktree))
    return enqueue(asked, worktree, job_kinds.RECREATE, {})


def removed_from(repository: Repository) -> QuerySet[Worktree]:
    """The latest to be removed comes first."""
    removals = Q(jobs__kind=job_kinds.REMOVE, jobs__state=HostJobState.DONE)
    removed_at = Max("jobs__ended_at", filter=removals, default=F("created_at"))
    removed = repository.worktrees.filter(state=Worktree.State.REMOVED)
    return removed.annotate(removed_at=removed_at).order_by("-removed_at")


def stop_providers(worktree: Worktree) -> None:
    outdate_providers(worktree.chats.all())
    for chat_id in worktree.chats.with_provider().values_list("id", flat=True):
        with changing(chat_id) as chat:
            request_stop(chat, force=True)


@transaction.atomic
def finish_removal(job: HostJob, saved: Saved, warning: str) -> None:
    worktree = job.target
    worktree.state, worktree.saved = WorktreeMove.REMOVE.after(worktree.state), asdict(saved)
    worktree.save(update_fields=["state", "saved"])
    cause = _("The worktree was removed before this was sent.")
    jobs.turn_back_messages(worktree.chats.all(), cause)
    supervisor().worktree_removed(worktree)
    jobs.finish(job, **asdict(saved), warning=warning)


@transaction.atomic
def finish_recreation(job: HostJob, branch: str, saved: Saved, warning: str) -> None:
    move_rows(
        Worktree.objects.filter(id=job.target.id), WorktreeMove.BRING_BACK, branch=branch, saved={}
    )
    if (command := job.target.repository.setup_command) and not job.target.from_fork:
        arguments = {"command": command, "saved": asdict(saved)}
        add_job(worktree=job.target, kind=job_kinds.SETUP, arguments=arguments)
    jobs.finish(job, branch=branch, warning=warning)


def setup_to_show(worktree: Worktree) -> HostJob | None:
    latest = worktree.jobs.filter(kind=job_kinds.SETUP).order_by("created_at").last()
    failed = latest and latest.state == HostJobState.FAILED and not latest.cancelled
    return latest if latest and (latest.is_open or failed) else None


def _some(paths: Sequence[str]) -> list[str]:
    if not paths:
        raise BadInput("no_files", _("Choose at least one file."))
    return list(paths)
