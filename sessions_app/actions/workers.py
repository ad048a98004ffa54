"""A worker's own record, and its look around for work."""

import os
from dataclasses import asdict, dataclass, field
from datetime import datetime
from uuid import UUID

from django.db import connection, transaction
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder
from django.db.models import QuerySet
from django.db.models.functions import Now
from django.utils import timezone
from django.utils.translation import gettext as _

import orca_web
from orca_web.queries import Compiled
from sessions_app import bells
from sessions_app.actions import capacity, viewings
from sessions_app.actions.cloning import claim_clones
from sessions_app.actions.jobs import claim_jobs
from sessions_app.actions.repositories import claim_unbuilt
from sessions_app.models import Chat, Clone, Host, Lease, Viewing, Worker, Worktree, WorktreeJob
from sessions_app.rules.lease import LEASE_TERM
from sessions_app.supervision import supervisor

APPS = ("sessions_app", "review_app")


@dataclass(frozen=True)
class Survey:
    leases: list[Lease]
    owed: list[UUID]
    held: set[UUID]
    unbuilt: list[Worktree]
    clones: list[Clone]
    jobs: list[UUID]
    neighbours: list[UUID]  # the other workers of this host that have not said they stopped
    supervised: list[UUID]  # chats that the supervisor has yet to attend to
    draining: bool
    shortage: int  # of places, for messages that wait


@dataclass(frozen=True)
class Vitals:
    agents: list[str] = field(default_factory=list)
    memory_bytes: int = 0
    provider_memory: dict[str, int] = field(default_factory=dict)


def known_migrations() -> frozenset[str]:
    loader = MigrationLoader(None, load=False)
    loader.load_disk()
    return frozenset(f"{app}.{name}" for app, name in loader.disk_migrations if app in APPS)


@transaction.atomic
def register(
    worker_id: UUID, host_id: UUID, host_name: str, sandbox_trouble: str = "", places: int = 0
) -> None:
    about = {"name": host_name, "sandbox_trouble": sandbox_trouble}
    Host.objects.update_or_create(id=host_id, defaults=about)
    Worker.objects.get_or_create(
        id=worker_id,
        host_id=host_id,
        pid=os.getpid(),
        version=orca_web.__version__,
        capacity=places,
    )
    transaction.on_commit(bells.feed_changed)


@transaction.atomic
def beat(worker_id: UUID, migrations: frozenset[str], vitals: Vitals | None = None) -> str:
    """Extend the worker's leases. Returns why it must take no more, if it must not."""
    applied = MigrationRecorder(connection).migration_qs.filter(app__in=APPS)
    incompatibility = ""
    if {f"{app}.{name}" for app, name in applied.values_list("app", "name")} != migrations:
        incompatibility = _(
            "The worker runs Orca %(version)s, which does not match the database. "
            "Install one version everywhere, run `orca-web manage migrate`, and restart it."
        ) % {"version": orca_web.__version__}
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
    [worker], leases = _worker(worker_id), leases_of(worker_id)
    # With no one else to do them, a draining worker still takes git's jobs, which are short.
    takes = not (worker.draining and Worker.objects.taking().filter(host=host_id).exists())
    return Survey(
        leases=leases,
        owed=[*(_owed_by(worker_id) if leases else ()), *capacity.next_for(worker)],
        held=set(_held(timezone.now())) if leases else set(),
        unbuilt=claim_unbuilt(worker_id, host_id, new=takes),
        clones=claim_clones(worker, new=takes),
        jobs=claim_jobs(worker_id, host_id, new=takes),
        neighbours=neighbours_of(worker_id, host_id),
        supervised=supervisor().owed(host_id),
        draining=worker.draining,
        shortage=capacity.shortage(host_id) if worker.capacity and leases else 0,
    )


@Compiled
def _worker(worker_id: UUID) -> QuerySet[Worker]:
    return Worker.objects.filter(id=worker_id)


@Compiled
def _owed_by(worker_id: UUID) -> QuerySet[Chat, UUID]:
    return Chat.objects.filter(lease__worker=worker_id, owed=True).values_list("id", flat=True)


@Compiled
def _held(now: datetime) -> QuerySet[Viewing, UUID]:
    return Viewing.objects.holding(now).values_list("chat", flat=True)


@Compiled
def neighbours_of(worker_id: UUID, host_id: UUID) -> QuerySet[Worker, UUID]:
    running = Worker.objects.filter(host=host_id, stopped_at=None)
    return running.exclude(id=worker_id).values_list("id", flat=True)


@Compiled
def leases_of(worker_id: UUID) -> QuerySet[Lease]:
    return Lease.objects.filter(worker=worker_id)


@transaction.atomic
def retire(worker_id: UUID) -> bool:
    """Record that the worker is gone, unless it still has leases for a neighbour to settle."""
    if Lease.objects.filter(worker=worker_id).exists():
        return False
    Worker.objects.filter(id=worker_id).update(stopped_at=timezone.now())
    Worktree.objects.filter(builder=worker_id).update(builder=None)
    WorktreeJob.objects.filter(worker=worker_id).update(worker=None)
    Clone.objects.filter(worker=worker_id).update(worker=None)
    transaction.on_commit(bells.feed_changed)
    return True
