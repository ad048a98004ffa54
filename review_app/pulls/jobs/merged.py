"""What follows when a pull request has been merged, whether from Orca or on GitHub."""

from contextlib import suppress

from django.db import transaction

from review_app.github import branches
from review_app.landing.following import chat_at_work
from review_app.pulls.store import find_pull_request
from sessions_app import job_kinds
from sessions_app.actions import jobs
from sessions_app.actions.job_queue import add_job
from sessions_app.actions.worktrees.diff_stats import measure_soon
from sessions_app.git.errors import GitError
from sessions_app.git.refs import current_branch, find_commit
from sessions_app.git.shipping.squashes import remember_squash
from sessions_app.runtime.jobs.remotes import fetch_briefly
from sessions_app.runtime.jobs.work import Work


def clean_up(work: Work) -> None:
    """A worktree that holds anything which the pull request lacked, or is in use, stays."""
    worktree, repository, head = work.worktree, work.worktree.repository, work["head"]
    pull, folder = find_pull_request(worktree.id), worktree.path
    fetch_briefly(work, repository)
    if not find_commit(folder, head):  # someone else pushed it, and the branch is gone
        with suppress(GitError):
            branches.fetch_pull(folder, pull.project, pull.number, work.context.stopping.is_set)
    branch, own = current_branch(folder), find_commit(folder, "HEAD") or ""
    if branch and work["merged_as"]:
        taken = own if branches.follows(folder, head, own) else head
        remember_squash(folder, branch, taken, work["merged_as"])
    spent = branch == worktree.branch and branches.has_only(folder, head)
    wanted = repository.remove_after_landing and worktree.is_linked
    with transaction.atomic():
        if wanted and spent and not chat_at_work(worktree):
            # A branch that was there before its worktree is the user's to delete.
            arguments = {"force": False, "delete_branch": branch if worktree.start else None}
            add_job(worktree=worktree, kind=job_kinds.REMOVE, arguments=arguments)
        measure_soon(worktree)
        jobs.finish(work.job)
