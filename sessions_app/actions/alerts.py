"""Alerts are stored with the change that they tell of, and sent by a job of that host.

Those that wait together go as one batch. A batch keeps its id and its content through every try,
so a receiver that got it without answering can tell the repeat.
"""

from datetime import datetime
from uuid import UUID, uuid4

from django.db import transaction
from django.db.models import F, Min, Q, QuerySet
from django.utils import timezone

from sessions_app import job_kinds
from sessions_app.access import Access
from sessions_app.actions.job_queue import add_job
from sessions_app.models import Alert, Chat, HostJob, Member, Receiver, Repository, Role
from sessions_app.models.choices import move_rows
from sessions_app.rules import alerts
from sessions_app.rules.alerts import AlertEvent, AlertMove, AlertState
from sessions_app.rules.jobs import HostJobState

MOST_IN_A_BATCH = 100


def alert(
    repository: Repository, event: AlertEvent, title: str, path: str, chat: Chat | None = None
) -> None:
    operators = Member.objects.filter(repository=repository, role=Role.OPERATE).values("user")
    wanted = Q(user__is_staff=True) | Q(user__in=operators)
    due_at = timezone.now() + alerts.GATHERING
    for receiver in Receiver.objects.filter(wanted, user__is_active=True).only("id"):
        receiver.alerts.create(
            repository=repository, chat=chat, event=event, title=title, path=path, due_at=due_at
        )
        _send_at(receiver.id, repository.host_id, due_at)


def alert_of_chat(chat: Chat, event: AlertEvent, card: int | None = None) -> None:
    """`card` is the seq of the item to open the chat at."""
    if not (chat.is_reviewer or chat.is_prewarmed or chat.archived_at):
        path = chat.get_absolute_url() + (f"?at={card}" if card else "")
        alert(chat.worktree.repository, event, str(chat), path, chat)


def mark_seen(chat_id: UUID, user_id: int) -> None:
    if unseen := list(Alert.objects.unseen(chat_id, user_id).values_list("id", flat=True)):
        move_rows(Alert.objects.filter(id__in=unseen), AlertMove.SEE)


@transaction.atomic
def next_batch(receiver: Receiver, host_id: UUID) -> list[Alert]:
    """Empty if none is due. It counts as tried from here on, in case the worker dies."""
    now, waiting = timezone.now(), _waiting(receiver.id, host_id)
    allowed = Access.of(receiver.user).limit(waiting, "repository", Role.OPERATE)
    stale = Q(tries__gt=0, created_at__lt=now - alerts.GIVEN_UP_AFTER)
    move_rows(waiting.filter(stale | ~Q(id__in=allowed)), AlertMove.DROP)
    if not (first := waiting.filter(due_at__lte=now).order_by("created_at").first()):
        return []
    batch = first.batch or uuid4()
    if not first.batch:
        new = waiting.filter(batch=None).order_by("created_at")[:MOST_IN_A_BATCH]
        waiting.filter(id__in=list(new.values_list("id", flat=True))).update(batch=batch)
    again_at = now + alerts.wait_after(first.tries + 1)
    waiting.filter(batch=batch).update(tries=F("tries") + 1, due_at=again_at)
    return list(waiting.filter(batch=batch).order_by("created_at"))


@transaction.atomic
def record_try(receiver: Receiver, host_id: UUID, batch: list[Alert], error: str) -> None:
    now, waiting = timezone.now(), _waiting(receiver.id, host_id)
    note_outcome(receiver, error)
    if error:  # the other batches wait too, so that a receiver that is down gets no flood
        again_at = now + alerts.wait_after(batch[0].tries)
        waiting.exclude(batch=None).filter(due_at__lt=again_at).update(due_at=again_at)
    else:
        move_rows(waiting.filter(batch=batch[0].batch), AlertMove.SEND)
        waiting.exclude(batch=None).update(due_at=now)
    old = receiver.alerts.filter(created_at__lt=now - alerts.KEPT_FOR)
    old.exclude(state=AlertState.WAITING).delete()


def note_outcome(receiver: Receiver, error: str) -> None:
    reached = {} if error else {"reached_at": timezone.now()}
    Receiver.objects.filter(id=receiver.id).update(error=error, **reached)


@transaction.atomic
def plan_next_try(receiver_id: UUID, host_id: UUID) -> None:
    if due_at := _waiting(receiver_id, host_id).aggregate(first=Min("due_at"))["first"]:
        planned = HostJob.objects.filter(host=host_id, key=_key(receiver_id), run_after=due_at)
        if not planned.filter(state=HostJobState.WAITING).exists():
            _send_at(receiver_id, host_id, due_at)


def _waiting(receiver_id: UUID, host_id: UUID) -> QuerySet[Alert]:
    """A host sends only its own, so two can never send the same."""
    here = Repository.objects.filter(host=host_id)
    return Alert.objects.waiting().filter(receiver=receiver_id, repository__in=here)


def _send_at(receiver_id: UUID, host_id: UUID, moment: datetime) -> None:
    job = {"kind": job_kinds.SEND_ALERTS, "key": _key(receiver_id), "run_after": moment}
    add_job(host_id=host_id, arguments={"receiver": str(receiver_id)}, **job)


def _key(receiver_id: UUID) -> str:
    return f"receiver {receiver_id}"
