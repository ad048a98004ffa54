"""Keeping up with a repository's remote."""

from dataclasses import asdict
from datetime import timedelta
from functools import partial
from uuid import UUID

from django.db import transaction
from django.utils import timezone
from typing_extensions import TypedDict

from orca_web.platform.english import _
from orca_web.platform.text import storable
from sessions_app import job_kinds, notifications
from sessions_app.actions.job_queue import add_job, wait_for
from sessions_app.actions.ledger import operation, record
from sessions_app.actions.worktrees.repositories import checked_path, find_repository
from sessions_app.git.bases import Base
from sessions_app.models import Chat, HostJob, Operation, Repository
from sessions_app.queries.hosts import require_worker
from sessions_app.queries.serializers import BasesAnswer, serialize_bases
from sessions_app.rules.jobs import OPEN, HostJobState
from sessions_app.rules.refusals import Refusal

EVERY = timedelta(minutes=3)
IN_USE_FOR = timedelta(minutes=30)  # after the last activity of any of its chats


class Asked(TypedDict):
    repo: str
    job: str


@operation
def fetch(asked: Operation, repository_id: UUID) -> Asked:
    return _ask(asked, repository_id, job_kinds.FETCH_NOW, f"fetch {repository_id}")


@operation
def pull(asked: Operation, repository_id: UUID, branch: str) -> Asked:
    key = HostJob.branch_key(repository_id, branch := checked_path(branch))
    return _ask(asked, repository_id, job_kinds.PULL, key, branch=branch)


def _ask(asked: Operation, repository_id: UUID, kind: str, key: str, **arguments: str) -> Asked:
    repository = find_repository(repository_id)
    if not repository.is_git:
        raise Refusal("not_a_repository", _("This is a plain folder, with no git history."))
    require_worker(repository.host)
    arguments["repository"] = str(repository.id)
    with transaction.atomic():
        job = add_job(host=repository.host, kind=kind, key=key, arguments=arguments)
        return record(asked, Asked(repo=str(repository.id), job=str(job.id)))


def outcome_of(asked: Asked) -> BasesAnswer:
    ended = HostJob.objects.filter(id=asked["job"]).exclude(state__in=OPEN)
    job = wait_for(ended, "job_running", _("This is still running."))
    if job.state == HostJobState.FAILED:
        raise Refusal(job.error_code, job.error)
    return serialize_bases(find_repository(UUID(asked["repo"])))


def keep_fetching(repository: Repository) -> None:
    """Plans the next fetch, for as long as its chats are in use."""
    lately = {"last_activity_at__gt": timezone.now() - IN_USE_FOR}
    chats = Chat.objects.listed().filter(worktree__repository=repository, **lately)
    if repository.has_remote and chats.exists():
        fetch_soon(repository, EVERY)


def fetch_if_stale(repository: Repository) -> None:
    """For a page that shows how its base stands."""
    is_fresh = repository.fetched_at and timezone.now() - repository.fetched_at < EVERY
    if repository.has_remote and not is_fresh:
        fetch_soon(repository)


def fetch_soon(repository: Repository, after: timedelta = timedelta()) -> None:
    """A repository has one such fetch waiting at most, which this may bring forward."""
    at, job = timezone.now() + after, {"kind": job_kinds.FETCH, "key": f"fetch {repository.id}"}
    waiting = HostJob.objects.filter(state=HostJobState.WAITING, **job)
    if waiting.filter(run_after__lte=at).exists():
        return
    with transaction.atomic():
        if not Repository.objects.select_for_update(no_key=True).filter(id=repository.id):
            return
        if waiting.filter(run_after__gt=at).update(run_after=at):
            transaction.on_commit(partial(notifications.wake, repository.host_id))
        elif not waiting.exists():
            arguments = {"repository": str(repository.id)}
            add_job(host_id=repository.host_id, run_after=at, arguments=arguments, **job)


def store_fetch(repository: Repository, error: str, *, has_remote: bool) -> None:
    outcome = {} if error else {"fetched_at": timezone.now() if has_remote else None}
    Repository.objects.filter(id=repository.id).update(fetch_error=storable(error), **outcome)
    vars(repository).update(fetch_error=error, **outcome)


def store_bases(repository: Repository, bases: list[Base]) -> None:
    repository.bases = list(map(asdict, bases))
    Repository.objects.filter(id=repository.id).update(bases=repository.bases)
