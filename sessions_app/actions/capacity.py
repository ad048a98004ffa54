"""Which of a host's waiting chats a worker has room for.

They stand in one line: messages by age, and then mere wishes for a warm provider. A reviewer takes
no place, or chats that wait for their reviews could keep those reviews from ever starting.
"""

import math
from uuid import UUID

from django.db.models import Exists, F, OuterRef, QuerySet, Subquery

from orca_web.queries import Compiled
from sessions_app.models import Chat, Message, Worker, Worktree, WorktreeJob
from sessions_app.rules.lease import LeaseState


def room_of(worker: Worker) -> float:
    if worker.draining:
        return 0
    if not worker.capacity:
        return math.inf
    return max(worker.capacity - worker.leases.filter(chat__parent=None).count(), 0)


def next_for(worker: Worker) -> list[UUID]:
    """The chats with no provider that this worker is to look at."""
    if worker.draining:
        return []
    if not worker.capacity:
        return _all_waiting(worker.host_id)
    waiting = _waiting(worker.host_id).values_list("id", flat=True)
    line = _line(worker.host_id).values_list("id", flat=True)
    return [*waiting.exclude(parent=None), *line[: int(room_of(worker))]]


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


@Compiled
def _all_waiting(host_id: UUID) -> QuerySet[Chat, UUID]:
    return _waiting(host_id).values_list("id", flat=True)


def _waiting(host_id: UUID) -> QuerySet[Chat]:
    held = Exists(WorktreeJob.objects.holding(OuterRef("id"), OuterRef("worktree")))
    free = Chat.objects.filter(
        owed=True, lease__state=LeaseState.RELEASED, worktree__repository__host=host_id
    )
    return free.exclude(worktree__state=Worktree.State.CREATING).exclude(held)


def _line(host_id: UUID) -> QuerySet[Chat]:
    due = Message.objects.filter(chat=OuterRef("id")).due()
    line = _waiting(host_id).filter(parent=None)
    line = line.annotate(since=Subquery(due.values("accepted_at")[:1]))
    return line.order_by(F("since").asc(nulls_last=True), "id")
