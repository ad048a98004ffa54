"""Fetching a repository and pulling a base, and noting how its bases stand afterwards."""

from contextlib import suppress

from orca_web.platform.database import give_back_connection
from sessions_app.actions.worktrees import remotes
from sessions_app.actions.worktrees.diff_stats import measure_soon
from sessions_app.git import bases
from sessions_app.git.errors import GitError
from sessions_app.git.shipping import fetching, pulling
from sessions_app.models import Repository, Worktree
from sessions_app.runtime.jobs.work import Interrupted, Work
from sessions_app.supervision import supervisor


def fetch(work: Work) -> None:
    if repository := Repository.objects.filter(id=work["repository"]).first():
        failure = _fetch(work, repository, fetching.PATIENTLY)
        supervisor().remote_changed(repository)
        if failure:
            raise failure


def pull(work: Work) -> None:
    if repository := Repository.objects.filter(id=work["repository"]).first():
        # Not patiently, since every other job on the branch waits for this one.
        fetch_briefly(work, repository)
        if not pulling.fast_forward(repository.path, work["branch"]) and repository.fetch_error:
            raise GitError("fetch_failed", repository.fetch_error)
        look_at_bases(repository)
        for worktree in repository.worktrees.filter(state=Worktree.State.READY):
            measure_soon(worktree)


def fetch_briefly(work: Work, repository: Repository) -> str:
    """For a job that goes on either way. Returns why the fetch failed, if it did.

    One that needs longer is left to a job of its own. Never call this in a transaction.
    """
    failure = _fetch(work, repository, fetching.BRIEFLY)
    if failure and failure.code == "fetch_slow":
        remotes.fetch_soon(repository)
    return repository.fetch_error


def look_at_bases(repository: Repository) -> None:
    worktrees = repository.worktrees.exclude(path=repository.path)
    pairs = list(worktrees.values_list("branch", "base"))
    work_in_hand = {branch for branch, _base in pairs} - {base for _branch, base in pairs}
    remotes.store_bases(repository, bases.list_bases(repository.path, work_in_hand))


def _fetch(work: Work, repository: Repository, seconds: float) -> GitError | None:
    failure, has_remote, stop = None, True, work.context.stopping.is_set
    give_back_connection()
    try:
        has_remote = bool(fetching.remotes_in_use(repository.path))
        if has_remote:
            fetching.fetch(repository.path, seconds, stop, work.mark)
    except GitError as error:
        if error.code == "cancelled":
            raise Interrupted from None
        failure = error
    if has_remote or repository.has_remote:
        with suppress(GitError):  # the fetch has said what is wrong
            look_at_bases(repository)
        cause = work.context.redact(failure.message) if failure else ""
        remotes.store_fetch(repository, cause, has_remote=has_remote)
        remotes.keep_fetching(repository)
    return failure
