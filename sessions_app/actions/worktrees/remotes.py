"""Keeping up with a repository's remote."""

from dataclasses import asdict
from datetime import timedelta
from uuid import UUID

from django.db import transaction
from django.utils import timezone

from orca_web.platform.text import storable
from sessions_app import job_kinds, notifications
from sessions_app.actions.job_queue import add_job
from sessions_app.git.bases import Base
from sessions_app.models import HostJob, Repository
from sessions_app.rules.jobs import HostJobState


def fetch_soon(repository: Repository, after: timedelta = timedelta()) -> None:
    """A repository has one fetch waiting at most, which this may bring forward."""
    at, key = timezone.now() + after, f"fetch {repository.id}"
    waiting = HostJob.objects.filter(key=key, state=HostJobState.WAITING)
    with transaction.atomic():
        Repository.objects.select_for_update(no_key=True).filter(id=repository.id).first()
        if waiting.filter(run_after__gt=at).update(run_after=at):
            transaction.on_commit(lambda: notifications.wake(repository.host_id))
        elif not waiting.exists():
            job = {"kind": job_kinds.FETCH, "arguments": {"repository": str(repository.id)}}
            add_job(host_id=repository.host_id, key=key, run_after=at, **job)


def store_fetch(repository_id: UUID, error: str) -> None:
    outcome = {} if error else {"fetched_at": timezone.now()}
    Repository.objects.filter(id=repository_id).update(fetch_error=storable(error), **outcome)
    transaction.on_commit(notifications.feed_changed)


def store_bases(repository: Repository, bases: list[Base]) -> list[str]:
    """Returns the names of those that no longer stand as they did."""
    found = list(map(asdict, bases))
    if found != repository.bases:
        Repository.objects.filter(id=repository.id).update(bases=found)
        transaction.on_commit(notifications.feed_changed)
    return [base["name"] for base in found if base not in repository.bases]
