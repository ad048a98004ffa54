"""The one way to change a chat.

A change holds the chat's row lock, so a chat's changes happen one after another, and each takes
the next revision. A worker's change also names the fence it holds, and is refused if that moved.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import starmap
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from orca_web.platform.english import _
from sessions_app import notifications
from sessions_app.models import Chat, Lease, Request
from sessions_app.rules.lease import LEASE_TERM, Claim, LeaseLost
from sessions_app.rules.refusals import NotFound
from sessions_app.rules.status import UNDER_WAY, status_of


@contextmanager
def changing(chat_id: UUID) -> Iterator[Chat]:
    with transaction.atomic():
        chat = _lock(chat_id)
        with _next_revision(chat):
            yield chat


@contextmanager
def changing_as_owner(claim: Claim, **in_lease: object) -> Iterator[Chat]:
    """`in_lease` is stored with the lease's renewal. `chat.lease` still has the values before."""
    with transaction.atomic():
        try:
            chat = _lock(claim.chat_id)
        except NotFound:
            raise LeaseLost(claim) from None  # it was deleted with its chat
        chat.lease.expires_at = timezone.now() + LEASE_TERM
        ours = Lease.objects.filter(pk=chat.id, fence=claim.fence)
        if not ours.update(expires_at=chat.lease.expires_at, **in_lease):
            raise LeaseLost(claim)
        was_in_turn = chat.in_turn
        with _next_revision(chat):
            yield chat
        # Anything short of an end is left to the supervisor's sweep.
        supervised = chat.is_reviewer or chat.supervision in UNDER_WAY
        if supervised and ((was_in_turn and not chat.in_turn) or chat.lease.released):
            call_supervisor(chat)


def lock_those_free(claims: Collection[Claim]) -> dict[Claim, int]:
    """The revision of each chat whose claim still holds. It waits for none, so cannot deadlock."""
    chats = Chat.objects.filter(id__in=[claim.chat_id for claim in claims])
    locked = chats.select_for_update(no_key=True, skip_locked=True)
    revisions = dict(locked.values_list("id", "revision"))
    holding = Lease.objects.filter(chat__in=list(revisions)).values_list("chat", "fence")
    return {claim: revisions[claim.chat_id] for claim in starmap(Claim, holding) if claim in claims}


def call_worker(chat: Chat) -> None:
    """Have a worker look at the chat. The flag is the promise; the wake only makes it quick."""
    chat.needs_worker = True
    owner = chat.lease.worker_id or chat.worktree.repository.host_id
    transaction.on_commit(partial(notifications.wake, owner, chat.id))


def call_supervisor(chat: Chat) -> None:
    """Only makes it quick: the supervisor's sweep finds every chat that has changed."""
    host, supervised = chat.worktree.repository.host_id, chat.parent_id or chat.id
    transaction.on_commit(partial(notifications.send_task, host, "reconcile", str(supervised)))


def announce(worktree_id: UUID) -> None:
    """Have every page that shows the worktree look again."""
    transaction.on_commit(notifications.feed_changed)
    watched = Chat.objects.filter(worktree=worktree_id, viewings__expires_at__gt=timezone.now())
    for chat_id in set(watched.values_list("id", flat=True)):
        transaction.on_commit(partial(notifications.chat_changed, chat_id))


def in_lock_order(chats: QuerySet[Chat]) -> list[UUID]:
    """For a transaction that changes several. A supervisor, too, locks a parent first."""
    found = set(chats.values_list("id", "parent"))
    return [id_ for id_, _parent in sorted(found, key=lambda each: (bool(each[1]), each[0]))]


def _lock(chat_id: UUID) -> Chat:
    # No joins: PostgreSQL would give their rows as they were before we waited for the lock.
    chat = Chat.objects.select_for_update(no_key=True).filter(id=chat_id).first()
    if chat is None:
        raise NotFound(_("There is no such chat."))
    return chat


@contextmanager
def _next_revision(chat: Chat) -> Iterator[None]:
    before, stored = _as_in_feed(chat), _columns(chat)
    chat.revision += 1
    yield
    derive_status(chat)
    chat.save(update_fields=[name for name, _value in _columns(chat) - stored])
    transaction.on_commit(partial(notifications.chat_changed, chat.id))
    if not chat.is_reviewer and _as_in_feed(chat) != before:
        transaction.on_commit(notifications.feed_changed)


def _columns(chat: Chat) -> set[tuple[str, str]]:
    """As text, which a change inside a JSON value alters too."""
    fields = chat._meta.concrete_fields
    return {(field.attname, repr(getattr(chat, field.attname))) for field in fields}


def derive_status(chat: Chat) -> None:
    chat.status = status_of(
        asking=chat.requests.filter(awaited=True, state=Request.State.OPEN).exists(),
        in_turn=chat.in_turn,
        failed=chat.error_item_id is not None,
    )


def _as_in_feed(chat: Chat) -> tuple[object, ...]:
    shown = (chat.status, chat.title, chat.unread, chat.archived_at, chat.last_activity_at)
    return (*shown, chat.error_item_id, chat.lease.phase, chat.supervision)
