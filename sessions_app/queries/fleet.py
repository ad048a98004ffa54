"""The hosts and their workers, as staff see them."""

from collections import defaultdict
from uuid import UUID

from typing_extensions import TypedDict

from sessions_app.models import Chat, Host, Worker, WorkerState
from sessions_app.queries.serializers import shown_state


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
    sandbox_mode_trouble: str
    workers: list[WorkerAnswer]


def describe_hosts() -> list[HostAnswer]:
    """With the workers that have not said they stopped."""
    running: dict[UUID | None, list[Chat]] = defaultdict(list)
    owned = Chat.objects.with_provider().defer("catalog")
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
            "sandbox_mode_trouble": host.mode_trouble,
            "workers": [
                _serialize_worker(worker, running[worker.id]) for worker in workers[host.id]
            ],
        }
        for host in Host.objects.order_by("name")
    ]


def _best(states: set[WorkerState]) -> WorkerState:
    return next((state for state in WorkerState if state in states), WorkerState.STOPPED)


def _serialize_worker(worker: Worker, chats: list[Chat]) -> WorkerAnswer:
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
        "providers": [_serialize_provider(chat, worker) for chat in chats],
    }


def _serialize_provider(chat: Chat, worker: Worker) -> ProviderAnswer:
    return {
        "chat": str(chat.id),
        "title": str(chat),
        "agent": chat.agent,
        "reviewer": chat.is_reviewer,
        "status": shown_state(chat)[0],
        "owner_verdict": chat.lease.verdict,
        "pid": chat.lease.pid,
        "memory_bytes": worker.provider_memory.get(str(chat.id)),
    }
