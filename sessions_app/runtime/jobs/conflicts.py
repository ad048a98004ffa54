"""Jobs for a merge whose conflicts the user resolves in the worktree."""

from sessions_app.actions.jobs import finish
from sessions_app.actions.worktrees.inheriting import inherit_sandbox
from sessions_app.git.bases import newer_of
from sessions_app.git.checkout import require_branch
from sessions_app.git.refs import find_commit
from sessions_app.git.shipping import conflicts, merging, resolving
from sessions_app.git.trees import shown_name
from sessions_app.runtime.jobs.work import Work


def begin(work: Work) -> None:
    """With the newer of the base and its upstream, which is what a landing meets."""
    folder, base = work.worktree.path, work["base"]
    require_branch(folder, work["branch"])
    merging.tip_of(folder, base)  # refuses a base that is gone
    inherit_sandbox(work.worktree, base)
    newer = newer_of(folder, base)
    conflicts.begin_merge(folder, newer, f"Merge branch '{base}' into {work['branch']}")
    finish(work.job, conflicts=list(map(shown_name, conflicts.unmerged(folder))))


def conclude(work: Work) -> None:
    folder = work.worktree.path
    for choice in work["choices"]:
        resolving.resolve(folder, **choice)
    conflicts.finish_merge(folder)
    finish(work.job, commit=find_commit(folder, "HEAD"))


def abort(work: Work) -> None:
    conflicts.abort_merge(work.worktree.path)
