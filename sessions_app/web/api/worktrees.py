"""A route that makes a job answers once the job has ended, and refuses if it failed."""

from dataclasses import asdict
from typing import Any
from uuid import UUID

from django.http import HttpRequest
from ninja import Field, Query, Router
from typing_extensions import TypedDict

from orca_web.platform.translating import translated
from sessions_app.access import Need, requires
from sessions_app.actions import jobs
from sessions_app.actions.chats import rewinding
from sessions_app.actions.jobs import outcome_of
from sessions_app.actions.worktrees import operations
from sessions_app.actions.worktrees.repositories import find_repository, find_worktree
from sessions_app.git.changes import ChangedFile
from sessions_app.queries import diffs
from sessions_app.queries.serializers import (
    JobAnswer,
    WorktreeAnswer,
    serialize_job,
    serialize_worktree,
)
from sessions_app.web.api.bodies import NO_BODY, Change

router = Router(tags=["worktrees"])


class Undo(Change):
    overwrite: bool = Field(default=False, description="Even files that others changed since.")


CAREFULLY = Undo()


class OnBranch(Change):
    branch: str = Field(description="Refuse if the worktree is no longer on this one.")


class Commit(OnBranch):
    message: str
    paths: list[str] | None = Field(None, description="As the changes list them; all if left out.")


class Discard(OnBranch):
    paths: list[str]


class WithBase(OnBranch):
    base: str


class Removal(Change):
    force: bool = Field(default=False, description="Save uncommitted work under a ref, and go on.")
    delete_branch: str | None = Field(
        default=None, description="Its branch's name, to delete that too."
    )


class WorktreeDetail(WorktreeAnswer):
    setup: JobAnswer | None


class ChangesAnswer(TypedDict):
    branch: str
    head: str
    base: str
    fork_point: str
    ahead: int
    behind: int
    under_way: str
    files: list[ChangedFile]
    unlisted: int


class DiffAnswer(TypedDict):
    diff: str
    cut: bool


class Worktrees(TypedDict):
    worktrees: list[WorktreeAnswer]


class Jobs(TypedDict):
    jobs: list[JobAnswer]


PLAIN_REMOVAL = Removal()


@router.get("/worktrees/{worktree_id}", response=WorktreeDetail)
@requires(Need.VIEW)
def read_worktree(request: HttpRequest, worktree_id: UUID) -> WorktreeDetail:
    """With its setup job, while that runs or if it has failed."""
    worktree = find_worktree(worktree_id)
    setup = operations.setup_to_show(worktree)
    return {**serialize_worktree(worktree), "setup": serialize_job(setup) if setup else None}


@router.get("/repos/{repository_id}/removed-worktrees", response=Worktrees)
@requires(Need.VIEW)
def list_removed_worktrees(request: HttpRequest, repository_id: UUID) -> Worktrees:
    """Those that can be recreated, the latest to be removed first."""
    removed = operations.removed_from(find_repository(repository_id))
    return {"worktrees": list(map(serialize_worktree, removed))}


@router.delete("/worktrees/{worktree_id}", response=JobAnswer)
@requires(Need.OPERATE)
def remove_worktree(
    request: HttpRequest, worktree_id: UUID, query: Query[Removal], body: Removal = PLAIN_REMOVAL
) -> JobAnswer:
    """Takes its fields in the query or in a body."""
    how = query.model_copy(update=body.model_dump(exclude_unset=True))
    return outcome_of(
        operations.remove(how.requester(request), worktree_id, how.force, how.delete_branch)
    )


@router.get("/worktrees/{worktree_id}/changes", response=ChangesAnswer)
@requires(Need.VIEW)
def read_changes(request: HttpRequest, worktree_id: UUID, scope: str = diffs.BASE) -> Any:
    """`scope` is `base`, `uncommitted`, or the id of the message that began a turn."""
    position, changes = diffs.read_changes(find_worktree(worktree_id), scope)
    return asdict(position) | vars(changes)


@router.get("/worktrees/{worktree_id}/diff", response=DiffAnswer)
@requires(Need.VIEW)
def read_diff(request: HttpRequest, worktree_id: UUID, old: str = "", new: str = "") -> DiffAnswer:
    """Unified hunks between a changed file's `old_blob` and `new_blob`."""
    diff, cut = diffs.read_diff(find_worktree(worktree_id), old, new)
    return {"diff": diff, "cut": cut}


@router.post("/worktrees/{worktree_id}/commit", response=JobAnswer)
@requires(Need.OPERATE)
def commit(request: HttpRequest, worktree_id: UUID, body: Commit) -> JobAnswer:
    what = (body.branch, body.message, body.paths)
    return outcome_of(operations.commit(body.requester(request), worktree_id, *what))


@router.post("/worktrees/{worktree_id}/discard", response=JobAnswer)
@requires(Need.OPERATE)
def discard(request: HttpRequest, worktree_id: UUID, body: Discard) -> JobAnswer:
    return outcome_of(
        operations.discard(body.requester(request), worktree_id, body.branch, body.paths)
    )


@router.post("/worktrees/{worktree_id}/update", response=JobAnswer)
@requires(Need.OPERATE)
def update_from_base(request: HttpRequest, worktree_id: UUID, body: WithBase) -> JobAnswer:
    requester = body.requester(request)
    return outcome_of(operations.update_from_base(requester, worktree_id, body.branch, body.base))


@router.post("/worktrees/{worktree_id}/push", response=JobAnswer)
@requires(Need.OPERATE)
def push(request: HttpRequest, worktree_id: UUID, body: OnBranch) -> JobAnswer:
    return outcome_of(operations.push(body.requester(request), worktree_id, body.branch))


@router.post("/worktrees/{worktree_id}/recreate", response=JobAnswer)
@requires(Need.OPERATE)
def recreate(request: HttpRequest, worktree_id: UUID, body: Change = NO_BODY) -> JobAnswer:
    return outcome_of(operations.recreate(body.requester(request), worktree_id))


@router.post("/worktrees/{worktree_id}/setup", response=JobAnswer)
@requires(Need.OPERATE)
def run_setup(request: HttpRequest, worktree_id: UUID, body: Change = NO_BODY) -> JobAnswer:
    """Answers at once. Read the job for its output."""
    return operations.run_setup(body.requester(request), worktree_id)


@router.get("/worktrees/{worktree_id}/jobs", response=Jobs)
@requires(Need.VIEW)
def list_jobs(request: HttpRequest, worktree_id: UUID) -> Jobs:
    """The latest hundred, newest first."""
    latest = find_worktree(worktree_id).jobs.listed().order_by("-created_at")[:100]
    return {"jobs": list(map(serialize_job, latest))}


@router.get("/worktree-jobs/{job_id}", response=JobAnswer)
@requires(Need.VIEW)
def read_job(request: HttpRequest, job_id: UUID) -> JobAnswer:
    job = serialize_job(jobs.find_job(job_id))
    return job | {"error": job["error"] and translated(job["error"])}


@router.post("/worktree-jobs/{job_id}/cancel", response=JobAnswer)
@requires(Need.OPERATE)
def cancel_job(request: HttpRequest, job_id: UUID, body: Change = NO_BODY) -> JobAnswer:
    """Answers once it has stopped, and refuses if it is done or cannot be stopped half-way."""
    return jobs.once_stopped(jobs.cancel(body.requester(request), job_id))


@router.post("/worktree-jobs/{job_id}/undo", response=JobAnswer)
@requires(Need.OPERATE)
def undo(request: HttpRequest, job_id: UUID, body: Undo = CAREFULLY) -> JobAnswer:
    """For a rewind, a discard, or an undo of either."""
    return outcome_of(rewinding.undo(body.requester(request), job_id, body.overwrite))
