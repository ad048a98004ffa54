"""Fetching a repository, and noting how its bases stand afterwards."""

from contextlib import suppress

from orca_web.platform.database import give_back_connection
from sessions_app.actions.worktrees import remotes
from sessions_app.git import bases
from sessions_app.git.command import GitError
from sessions_app.git.shipping import fetching
from sessions_app.models import Repository
from sessions_app.runtime.jobs.work import Interrupted, Work
from sessions_app.supervision import supervisor

BRIEFLY, PATIENTLY = 4, 120  # seconds


def fetch(work: Work) -> None:
    if repository := Repository.objects.filter(id=work["repository"]).first():
        _fetch(work, repository, PATIENTLY)
        supervisor().remote_changed(repository)


def fetch_briefly(work: Work, repository: Repository) -> str:
    """For a job that goes on either way. Returns why the fetch failed, if it did.

    One that needs longer is left to a job of its own. Never call this in a transaction.
    """
    error = _fetch(work, repository, BRIEFLY)
    if error and error.code == "fetch_slow":
        remotes.fetch_soon(repository)
    return work.context.redact(error.message) if error else ""


def look_at_bases(repository: Repository) -> None:
    repository.refresh_from_db(fields=["bases"])
    worktrees = repository.worktrees.listed().exclude(path=repository.path)
    pairs = list(worktrees.values_list("branch", "base"))
    work_in_hand = {branch for branch, _base in pairs} - {base for _branch, base in pairs}
    remotes.store_bases(repository, bases.list_bases(repository.path, work_in_hand))


def _fetch(work: Work, repository: Repository, seconds: float) -> GitError | None:
    failure = None
    give_back_connection()
    try:
        fetching.fetch(repository.path, seconds, work.context.stopping.is_set, work.mark)
    except GitError as error:
        if error.code == "cancelled":
            raise Interrupted from None
        failure = error
    remotes.store_fetch(repository.id, work.context.redact(failure.message) if failure else "")
    with suppress(GitError):  # the fetch has said what is wrong
        look_at_bases(repository)
    return failure
