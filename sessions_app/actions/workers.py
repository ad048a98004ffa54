"""A worker's own record, and its look around for work."""

import os
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from functools import partial
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet
from django.db.models.functions import Now
from django.utils import timezone
from typing_extensions import TypedDict

from orca_web.platform import database
from orca_web.platform.english import _
from orca_web.platform.prepared import PresentTime, prepared_ids
from orca_web.platform.version import __version__
from sessions_app import notifications
from sessions_app.actions.chats import viewings
from sessions_app.actions.job_queue import claim_jobs
from sessions_app.actions.ledger import operation, record
from sessions_app.models import Chat, Host, HostJob, Lease, Operation, Viewing, Worker
from sessions_app.queries import capacity
from sessions_app.rules.lease import LEASE_TERM
from sessions_app.rules.refusals import NotFound
from sessions_app.supervision import supervisor

APPS = ("sessions_app", "review_app")


@dataclass(frozen=True)
class Survey:
    leases: list[Lease]
    chats: list[UUID]  # that need this worker
    held: set[UUID]
    jobs: list[UUID]
    neighbours: list[UUID]  # the other workers of this host that have not said they stopped
    supervised: list[UUID]  # chats that the supervisor has yet to reconcile
    draining: bool
    shortage: int  # of places, for messages that wait


@dataclass(frozen=True)
class Vitals:
    agents: list[str] = field(default_factory=list)
    memory_bytes: int = 0
    provider_memory: dict[str, int] = field(default_factory=dict)


def known_migrations() -> frozenset[tuple[str, str]]:
    return _ours(database.known_migrations())


def _ours(migrations: Iterable[tuple[str, str]]) -> frozenset[tuple[str, str]]:
    return frozenset((app, name) for app, name in migrations if app in APPS)


@transaction.atomic
def register(
    worker_id: UUID,
    host_id: UUID,
    host_name: str,
    sandbox_trouble: str = "",
    places: int = 0,
    loopback_trouble: str = "",
) -> None:
    about = {
        "name": host_name,
        "sandbox_trouble": sandbox_trouble,
        "loopback_trouble": loopback_trouble,
    }
    Host.objects.update_or_create(id=host_id, defaults=about)
    Worker.objects.get_or_create(
        id=worker_id,
        host_id=host_id,
        pid=os.getpid(),
        version=__version__,
        capacity=places,
    )
    transaction.on_commit(notifications.feed_changed)


@transaction.atomic
def beat(
    worker_id: UUID, migrations: frozenset[tuple[str, str]], vitals: Vitals | None = None
) -> str:
    """Extend the worker's leases. Returns why it must take no more, if it must not."""
    incompatibility = ""
    if _ours(database.applied_migrations()) != migrations:
        incompatibility = _(
            "The worker runs Orca %(version)s, which does not match the database. "
            "Install one version everywhere, run `orca-web manage migrate`, and restart it."
        ) % {"version": __version__}
    ours = Worker.objects.filter(id=worker_id)
    theirs, now = ours.values_list(Now(), flat=True).get(), timezone.now()
    ours.update(
        heartbeat_at=now,
        incompatibility=incompatibility,
        clock_offset=(now - theirs).total_seconds(),
        **asdict(vitals or Vitals()),
    )
    Lease.objects.filter(worker=worker_id).update(expires_at=now + LEASE_TERM)
    viewings.forget_old()
    return incompatibility


def survey(worker_id: UUID, host_id: UUID) -> Survey:
    """It is made every second and mostly finds nothing, so the cheap questions come first."""
    worker, leases = Worker.objects.get(id=worker_id), leases_of(worker_id)
    needy = set(_chats_needing_a_worker(host_id=host_id))
    ours = [lease.chat_id for lease in leases if lease.chat_id in needy]
    return Survey(
        leases=leases,
        chats=[*ours, *capacity.next_for(worker)] if needy else [],
        held=set(_held_chats()) if leases else set(),
        jobs=_claim_jobs(worker) if _jobs_whose_time_has_come(host_id=host_id) else [],
        neighbours=neighbours_of(worker_id, host_id),
        supervised=supervisor().chats_to_reconcile(host_id),
        draining=worker.draining,
        shortage=capacity.shortage(host_id) if worker.capacity and leases and needy else 0,
    )


def _claim_jobs(worker: Worker) -> list[UUID]:
    # With no one else to do them, a draining worker still takes jobs.
    relieved = worker.draining and Worker.objects.taking().filter(host=worker.host_id).exists()
    return claim_jobs(worker.id, worker.host_id, new=not (relieved or worker.incompatibility))


@prepared_ids
def _chats_needing_a_worker(host_id: UUID) -> QuerySet[Chat, UUID]:
    here = Chat.objects.filter(worktree__repository__host=host_id)
    return here.filter(needs_worker=True).values_list("id", flat=True)


@prepared_ids
def _held_chats() -> QuerySet[Viewing, UUID]:
    return Viewing.objects.holding(PresentTime()).values_list("chat", flat=True)


@prepared_ids
def _jobs_whose_time_has_come(host_id: UUID) -> QuerySet[HostJob, UUID]:
    here = HostJob.objects.open().filter(host=host_id)
    return here.exclude(run_after__gt=PresentTime()).values_list("id", flat=True)[:1]


@prepared_ids
def _running_workers(host_id: UUID) -> QuerySet[Worker, UUID]:
    return Worker.objects.filter(host=host_id, stopped_at=None).values_list("id", flat=True)


def neighbours_of(worker_id: UUID, host_id: UUID) -> list[UUID]:
    return [other for other in _running_workers(host_id=host_id) if other != worker_id]


def leases_of(worker_id: UUID) -> list[Lease]:
    return list(Lease.objects.filter(worker=worker_id))


@transaction.atomic
def retire(worker_id: UUID) -> bool:
    """Record that the worker is gone, unless it still has leases for a neighbour to settle."""
    if Lease.objects.filter(worker=worker_id).exists():
        return False
    Worker.objects.filter(id=worker_id).update(stopped_at=timezone.now())
    HostJob.objects.filter(worker=worker_id).update(worker=None)
    transaction.on_commit(notifications.feed_changed)
    return True


class DrainAnswer(TypedDict):
    worker: str
    host: str
    pid: int


@operation
def drain_worker(asked: Operation, worker_id: UUID) -> DrainAnswer:
    worker = Worker.objects.filter(id=worker_id).first()
    if worker is None:
        raise NotFound(_("There is no such worker."))
    with transaction.atomic():
        drain(worker)
        return record(
            asked, DrainAnswer(worker=str(worker.id), host=worker.host.name, pid=worker.pid)
        )


def drain(worker: Worker) -> None:
    Worker.objects.filter(id=worker.id, stopped_at=None).update(draining=True)
    transaction.on_commit(partial(notifications.wake, worker.id))
