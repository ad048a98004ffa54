"""The hosts and their workers, as staff see and steer them."""

from collections import defaultdict
from functools import partial
from uuid import UUID

from django.db import transaction
from django.utils.translation import gettext as _
from typing_extensions import TypedDict

from sessions_app import bells
from sessions_app.actions.answers import shown_state
from sessions_app.actions.ledger import operation, record
from sessions_app.models import Chat, Host, Operation, Worker, WorkerState
from sessions_app.rules.lease import LeaseState
from sessions_app.rules.refusals import NotFound


class ProviderAnswer(TypedDict):
    chat: str
    title: str
    agent: str
    reviewer: bool
    status: str
    owner_verdict: str
    pid: int | None
    memory_bytes: int | None


class WorkerAnswer(TypedDict):
    id: str
    state: str
    pid: int
    version: str
    incompatibility: str
    capacity: int
    agents: list[str]
    memory_bytes: int
    clock_offset: float
    started_at: str
    heartbeat_at: str
    providers: list[ProviderAnswer]


class HostAnswer(TypedDict):
    id: str
    name: str
    state: str
    sandbox_trouble: str
    workers: list[WorkerAnswer]


class DrainAnswer(TypedDict):
    worker: str
    host: str
    pid: int


def describe_hosts() -> list[HostAnswer]:
    """With the workers that have not said they stopped."""
    running: dict[UUID | None, list[Chat]] = defaultdict(list)
    owned = Chat.objects.exclude(lease__state=LeaseState.RELEASED).defer("catalog")
    for chat in owned.select_related("lease", "error_item").order_by("created_at"):
        running[chat.lease.worker_id].append(chat)
    workers: dict[UUID, list[Worker]] = defaultdict(list)
    for worker in Worker.objects.filter(stopped_at=None).order_by("started_at"):
        workers[worker.host_id].append(worker)
    return [
        {
            "id": str(host.id),
            "name": host.name,
            "state": _best({worker.state for worker in workers[host.id]}),
            "sandbox_trouble": host.sandbox_trouble,
            "workers": [_of_worker(worker, running[worker.id]) for worker in workers[host.id]],
        }
        for host in Host.objects.order_by("name")
    ]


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
    transaction.on_commit(partial(bells.wake, worker.id))


def _best(states: set[WorkerState]) -> WorkerState:
    return next((state for state in WorkerState if state in states), WorkerState.STOPPED)


def _of_worker(worker: Worker, chats: list[Chat]) -> WorkerAnswer:
    return {
        "id": str(worker.id),
        "state": worker.state,
        "pid": worker.pid,
        "version": worker.version,
        "incompatibility": worker.incompatibility,
        "capacity": worker.capacity,
        "agents": worker.agents,
        "memory_bytes": worker.memory_bytes,
        "clock_offset": round(worker.clock_offset, 1),
        "started_at": worker.started_at.isoformat(),
        "heartbeat_at": worker.heartbeat_at.isoformat(),
        "providers": [_of_provider(chat, worker) for chat in chats],
    }


def _of_provider(chat: Chat, worker: Worker) -> ProviderAnswer:
    return {
        "chat": str(chat.id),
        "title": str(chat),
        "agent": chat.agent,
        "reviewer": chat.parent_id is not None,
        "status": shown_state(chat)[0],
        "owner_verdict": chat.lease.verdict,
        "pid": chat.lease.pid,
        "memory_bytes": worker.provider_memory.get(str(chat.id)),
    }
