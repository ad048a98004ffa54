"""Which of a host's waiting chats a worker has room for.

They stand in one line: messages by age, and then mere wishes for a warm provider. A reviewer takes
no place, or chats that wait for their reviews could keep those reviews from ever starting.
"""

import math
from uuid import UUID

from django.db.models import Exists, F, OuterRef, QuerySet, Subquery

from sessions_app.models import Chat, HostJob, Message, Worker
from sessions_app.rules.lease import LeaseState
from sessions_app.rules.status import ChatRole


def room_of(worker: Worker) -> float:
    if worker.draining:
        return 0
    if not worker.capacity:
        return math.inf
    return max(worker.capacity - worker.leases.exclude(chat__role=ChatRole.REVIEWER).count(), 0)


def next_for(worker: Worker) -> list[UUID]:
    """The chats with no provider that this worker is to look at."""
    if worker.draining:
        return []
    waiting = _waiting(worker.host_id).values_list("id", flat=True)
    if not worker.capacity:
        return list(waiting)
    line = _line(worker.host_id).values_list("id", flat=True)
    return [*waiting.filter(role=ChatRole.REVIEWER), *line[: int(room_of(worker))]]


def has_room_for(worker: Worker, chat_id: UUID) -> bool:
    return not (worker.capacity or worker.draining) or chat_id in next_for(worker)


def workers_with_room(host_id: UUID) -> list[Worker]:
    return [worker for worker in Worker.objects.taking().filter(host=host_id) if room_of(worker)]


def shortage(host_id: UUID) -> int:
    """How many chats have a message waiting, and no place on any worker."""
    waiting = _line(host_id).filter(since__isnull=False).count()  # type: ignore[misc]
    if not waiting:
        return 0
    return int(max(waiting - sum(map(room_of, Worker.objects.taking().filter(host=host_id))), 0))


def _waiting(host_id: UUID) -> QuerySet[Chat]:
    held = Exists(HostJob.objects.holding(OuterRef("id"), OuterRef("worktree")))
    free = Chat.objects.filter(
        needs_worker=True, lease__state=LeaseState.RELEASED, worktree__repository__host=host_id
    )
    return free.exclude(held)


def _line(host_id: UUID) -> QuerySet[Chat]:
    due = Message.objects.filter(chat=OuterRef("id")).due()
    line = _waiting(host_id).exclude(role=ChatRole.REVIEWER)
    line = line.annotate(since=Subquery(due.values("accepted_at")[:1]))
    return line.order_by(F("since").asc(nulls_last=True), "id")
