"""Saving a file. It is a host job, so it takes turns with other saves and with whatever else moves
the worktree's files. The job holds the text only until it ends."""

from uuid import UUID

from django.db import transaction
from typing_extensions import TypedDict

from orca_web.platform.english import _
from orca_web.platform.text import storable
from sessions_app import job_kinds
from sessions_app.actions import jobs
from sessions_app.actions.job_queue import add_job, wait_for
from sessions_app.actions.ledger import operation, record
from sessions_app.actions.worktrees.diff_stats import measure_soon
from sessions_app.actions.worktrees.repositories import find_worktree
from sessions_app.git.browsing.paths import LONGEST_PATH
from sessions_app.git.browsing.reading import LARGEST_TEXT, too_large
from sessions_app.models import HostJob, Operation
from sessions_app.queries.files import refusal_for, require_files
from sessions_app.queries.hosts import require_worker
from sessions_app.rules.jobs import OPEN, HostJobState
from sessions_app.rules.refusals import BadInput, Refusal


class Save(TypedDict):
    job: str
    worktree: str
    path: str


@operation
def save_file(asked: Operation, worktree_id: UUID, path: str, text: str, version: str) -> Save:
    worktree = find_worktree(worktree_id)
    require_files(worktree)
    if storable(path) != path or len(path) > LONGEST_PATH:
        raise BadInput("invalid_path", _("No file can have this path."))
    if storable(text) != text:
        raise BadInput("not_text", _("The text holds a NUL or half of a surrogate pair."))
    if len(text.encode()) > LARGEST_TEXT:
        raise refusal_for(*too_large(path, LARGEST_TEXT).args)
    require_worker(worktree.repository.host)
    with transaction.atomic():
        if holder := worktree.jobs.open().filter(kind__in=job_kinds.holding("worktree")).first():
            words = _("%(waiting)s Nothing was saved; try again once that is over.")
            raise Refusal("worktree_busy", words % {"waiting": holder.traits.waiting})
        arguments = {"path": path, "text": text, "version": storable(version)}
        job = add_job(worktree=worktree, kind=job_kinds.SAVE_FILE, arguments=arguments)
        return record(asked, Save(job=str(job.id), worktree=str(worktree.id), path=path))


def version_after(save: Save) -> str:
    """Waits for the job."""
    ended = HostJob.objects.filter(id=save["job"]).exclude(state__in=OPEN)
    job = wait_for(ended, "job_running", _("The save is waiting for other work in the worktree."))
    if job.state == HostJobState.FAILED:
        raise refusal_for(job.error_code, job.error)
    return str(job.result["version"])


@transaction.atomic
def finish_save(job: HostJob) -> None:
    forget_text(job)
    jobs.finish(job)
    measure_soon(job.target)


def forget_text(job: HostJob, cause: str = "") -> None:
    HostJob.objects.filter(id=job.id).update(arguments={"path": job.arguments["path"]})
