"""Changing a worktree's branch name, and what follows when its agent finishes."""

from uuid import UUID

from django.db import transaction

from orca_web.platform.english import _
from sessions_app import job_kinds
from sessions_app.actions import jobs
from sessions_app.actions.ledger import operation, record
from sessions_app.actions.transaction import announce
from sessions_app.actions.worktrees.repositories import checked_path, find_worktree
from sessions_app.models import HostJob, Operation, Worktree
from sessions_app.queries.problems import usable
from sessions_app.queries.serializers import JobAnswer, WorktreeAnswer, serialize_worktree
from sessions_app.rules.refusals import BadInput, Refusal
from sessions_app.rules.worktrees import WhenDone
from sessions_app.supervision import supervisor


@operation
def choose_when_done(asked: Operation, worktree_id: UUID, when_done: WhenDone) -> WorktreeAnswer:
    worktree = find_worktree(worktree_id)
    if not worktree.is_linked and when_done != WhenDone.NOTHING:
        raise Refusal("main_checkout", _("This is only for a worktree of its own."))
    with transaction.atomic():
        worktree.when_done = when_done
        worktree.save(update_fields=["when_done"])
        announce(worktree.id)
        return record(asked, serialize_worktree(worktree))


@operation
def rename_branch(asked: Operation, worktree_id: UUID, branch: str, name: str) -> JobAnswer:
    worktree = usable(find_worktree(worktree_id))
    if not name.strip():
        raise BadInput("name_empty", _("The branch needs a name."))
    require_renamable(worktree, branch := checked_path(branch))
    arguments = {"branch": branch, "name": checked_path(name).strip()}
    return jobs.enqueue(asked, worktree, job_kinds.RENAME, arguments)


def require_renamable(worktree: Worktree, branch: str) -> None:
    if not worktree.is_linked:
        raise Refusal("main_checkout", _("Orca does not rename the repository's own branch."))
    if why := supervisor().why_branch_is_held(worktree, branch):
        raise Refusal("branch_held", why)


@transaction.atomic
def finish_rename(job: HostJob, old: str, new: str) -> None:
    worktrees = job.target.repository.worktrees
    worktrees.filter(id=job.target.id).update(branch=new)
    worktrees.filter(base=old).update(base=new)
    jobs.finish(job, branch=new)
