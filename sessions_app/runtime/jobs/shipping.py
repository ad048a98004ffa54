"""Jobs that are one piece of git each."""

from sessions_app.actions.jobs import finish
from sessions_app.actions.worktrees.inheriting import inherit_sandbox
from sessions_app.git.checkout import require_branch
from sessions_app.git.shipping import committing, merging, publishing
from sessions_app.runtime.jobs.work import Work
from sessions_app.supervision import supervisor


def commit(work: Work) -> None:
    what = (work["branch"], work["message"], work["paths"])
    finish(work.job, commit=committing.commit(work.worktree.path, *what, work.is_cancelled))


def update(work: Work) -> None:
    require_branch(work.worktree.path, work["branch"])
    inherit_sandbox(work.worktree, work["base"])
    made = merging.merge(work.worktree.path, work["base"], work["branch"], stop=work.is_cancelled)
    finish(work.job, commit=made)


def push(work: Work) -> None:
    finish(work.job, remote=publishing.push(work.worktree.path, work["branch"], work.is_cancelled))
    supervisor().remote_changed(work.worktree.repository)
