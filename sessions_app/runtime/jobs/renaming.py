from sessions_app.actions import jobs
from sessions_app.actions.worktrees import branches
from sessions_app.git.refs import current_branch
from sessions_app.git.worktrees import renaming
from sessions_app.runtime.jobs.work import Work


def rename(work: Work) -> None:
    folder, old = work.worktree.path, work["branch"]
    if work.job.result.get("branch") != current_branch(folder):  # or an earlier try has done it
        branches.require_renamable(work.worktree, old)
        jobs.note(work.job, branch=renaming.free_name(folder, old, work["name"]))
        renaming.rename_branch(folder, old, work.job.result["branch"])
    branches.finish_rename(work.job, old, work.job.result["branch"])
