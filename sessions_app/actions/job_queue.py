"""Queuing host jobs, and handing each to one worker when its turn has come."""

import time
from collections.abc import Callable
from functools import partial
from itertools import takewhile
from typing import Any, TypeVar
from uuid import UUID

from django.db import transaction
from django.db.models import F, Model, QuerySet
from django.utils import timezone

from orca_web.platform.database import give_back_connection
from orca_web.platform.english import _
from sessions_app import notifications
from sessions_app.actions.transaction import announce
from sessions_app.models import Host, HostJob
from sessions_app.models.choices import move_rows
from sessions_app.rules.jobs import HostJobMove, HostJobState
from sessions_app.rules.refusals import Unavailable

PATIENCE = 60  # seconds

M = TypeVar("M", bound=Model)
T = TypeVar("T")


def add_job(**fields: Any) -> HostJob:
    """Takes a `kind`, and either a `worktree` or a `host` and a `key`."""
    job = HostJob.objects.create(**fields)
    transaction.on_commit(partial(notifications.wake, job.host_id))
    return job


def claim_jobs(worker_id: UUID, host_id: UUID, *, new: bool = True) -> list[UUID]:
    """The jobs whose turn it is, if they are free or already this worker's."""
    due = _due(host_id)
    if new and any(not job.worker_id for job in due):
        with transaction.atomic():
            # Or two workers could each start one of two jobs that must take turns.
            Host.objects.select_for_update(no_key=True).get(id=host_id)
            due = _due(host_id)
            # Not one that was read as running, since it may have been set aside since.
            for job in (each for each in due if not each.worker_id):
                free = HostJob.objects.filter(id=job.id, worker=None)
                if move_rows(free, HostJobMove.CLAIM, worker=worker_id):
                    job.worker_id = worker_id
                    if job.worktree_id:
                        announce(job.worktree_id)
    return [job.id for job in due if job.worker_id == worker_id]


def begin_try(job_id: UUID, worker_id: UUID) -> HostJob | None:
    ours = HostJob.objects.filter(id=job_id, state=HostJobState.RUNNING, worker=worker_id)
    ours.update(tries=F("tries") + 1)
    return ours.select_related("worktree__repository__host").first()


def wait_for(rows: QuerySet[M], code: str, still: str) -> M:
    """For a request whose answer is the row that a job will bring about."""
    return wait_until(rows.first, code, still)


def wait_until(look: Callable[[], T | None], code: str, still: str) -> T:
    deadline = time.monotonic() + PATIENCE
    while not (found := look()):
        if time.monotonic() > deadline:
            raise Unavailable(code, f"{still} {_('Repeat the request to go on waiting.')}")
        give_back_connection()
        time.sleep(0.02)
    return found


def jobs_ahead_of(job: HostJob) -> list[HostJob]:
    earlier = takewhile(lambda other: other.id != job.id, _line(job.host_id))
    return [other for other in earlier if other.touches & job.touches]


def _due(host_id: UUID) -> list[HostJob]:
    due, touched = [], set[str]()
    for job in _line(host_id):
        if job.state == HostJobState.RUNNING or touched.isdisjoint(job.touches):
            due.append(job)
        touched |= job.touches
    return due


def _line(host_id: UUID) -> QuerySet[HostJob]:
    """One whose time has not come holds up no other."""
    found = HostJob.objects.open().filter(host=host_id).exclude(run_after__gt=timezone.now())
    found = found.select_related("worktree").defer("output", "result")
    return found.order_by("state", "created_at")  # "running" is first
