"""Starting an automation's run, and looking whether an earlier one can be put away."""

from datetime import datetime
from uuid import UUID

from sessions_app.actions.automations import running, tidying
from sessions_app.git import changes
from sessions_app.git.worktrees.unsaved_work import check_removable
from sessions_app.models import AutomationRun, Worktree
from sessions_app.runtime.jobs.work import Work


def run(work: Work) -> None:
    running.run_as_planned(UUID(work["automation"]), datetime.fromisoformat(work["due_at"]))


def tidy(work: Work) -> None:
    worktree = work.worktree
    if worktree.state == Worktree.State.FAILED or _holds_no_work(worktree):
        tidying.put_away(worktree)


def _holds_no_work(worktree: Worktree) -> bool:
    if worktree.state != Worktree.State.READY:
        return False
    repository = worktree.repository.path
    at = changes.position(worktree.path, repository, worktree.base)
    made = AutomationRun.objects.get(chat__worktree=worktree).branch
    # If its agent has left its branch, the work may be there.
    if at.ahead or at.under_way or at.branch != (made or worktree.branch):
        return False
    return not check_removable(repository, worktree.path, force=True)
