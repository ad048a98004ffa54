"""Jobs for a merge whose conflicts the user resolves in the worktree."""

from sessions_app.actions.jobs import finish
from sessions_app.git.checkout import require_branch
from sessions_app.git.refs import find_commit
from sessions_app.git.shipping import conflicts, fetching, merging, resolving
from sessions_app.git.shipping.squashes import contains
from sessions_app.git.trees import shown_name
from sessions_app.runtime.jobs.work import Work


def begin(work: Work) -> None:
    """With the newer of the base and its upstream, which is what a landing meets."""
    folder, base = work.worktree.path, work["base"]
    require_branch(folder, work["branch"])
    tip, upstream = merging.tip_of(folder, base), fetching.upstream_of(folder, base)
    theirs = find_commit(folder, upstream) if upstream else None
    newer = theirs if theirs and contains(folder, theirs, tip) else tip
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
