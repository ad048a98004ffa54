"""Deleting a row with all that depends on it, and every copy of its text in the database.

The `on_delete` rule of each relation says what goes. This module adds what no relation covers:
what forks share with their source, the words of search, and the answers in the ledger.
"""

from copy import copy
from functools import partial
from uuid import UUID

from django.db import DEFAULT_DB_ALIAS, transaction
from django.db.models import Model, QuerySet
from django.db.models.deletion import Collector
from django.utils import timezone

from sessions_app import job_kinds, notifications
from sessions_app.models import Attachment, Chat, Conversation, Item, Message, Operation
from sessions_app.queries import search

# The fields by which an answer in the ledger says what it is about.
SUBJECTS = ("id", "chat", "worktree", "repo", "clone")


def erase(root: Model, chats: QuerySet[Chat]) -> None:
    """`chats` are those that go with it. The caller has locked them."""
    _leave_to_forks(chats)
    _notify(chats)
    items = list(Item.objects.filter(chat__in=chats).values_list("id", flat=True))
    uploads = Attachment.objects.filter(messages__chat__in=chats)
    uploads = uploads.exclude(messages__in=Message.objects.exclude(chat__in=chats))

    collector = Collector(DEFAULT_DB_ALIAS)
    collector.collect([copy(root)])  # a deleted instance loses its id
    collector.collect(list(uploads.distinct()))
    keys = (row.pk for rows in collector.data.values() for row in rows)
    _erase_answers(chats, {str(key) for key in keys if isinstance(key, UUID)})
    collector.delete()
    search.forget(items)  # last, since a worker may have been indexing them until now


def _leave_to_forks(chats: QuerySet[Chat]) -> None:
    """A fork shows its source's images, and goes back to a message in its source's conversation."""
    forks = Chat.objects.filter(jobs__kind=job_kinds.FORK).exclude(id__in=chats)
    forks = forks.filter(worktree__repository__in=chats.values("worktree__repository"))
    conversations = Conversation.objects.filter(chat__in=chats)
    inherited = Message.objects.filter(chat__in=forks, conversation_id__in=conversations)
    for conversation_id, fork in set(inherited.values_list("conversation_id", "chat")):
        conversations.filter(id=conversation_id).update(chat=fork)

    images = Attachment.objects.filter(item__chat__in=chats)
    if ours := set(map(str, images.values_list("id", flat=True))):
        showing = Item.objects.filter(chat__in=forks, data__images__0__isnull=False)
        for item_id, shown in showing.values_list("id", "data__images"):
            images.filter(id__in=ours.intersection(shown)).update(item=item_id)


def _erase_answers(chats: QuerySet[Chat], deleted: set[str]) -> None:
    """The fingerprint goes too, since it would confirm a guess at the text."""
    erased = {"fingerprint": "", "erased_at": timezone.now()}
    for chat_id in chats.values_list("id", flat=True):
        answer = {"deleted": True, "chat": str(chat_id)}
        Operation.objects.filter(chat=chat_id).update(answer=answer, **erased)

    others = Operation.objects.filter(chat=None, erased_at=None)
    for id_, *values in others.values_list("id", *(f"answer__{name}" for name in SUBJECTS)):
        named = {name: str(value) for name, value in zip(SUBJECTS, values, strict=True)}
        if gone := {name: value for name, value in named.items() if value in deleted}:
            others.filter(id=id_).update(answer={"deleted": True, **gone}, **erased)


def _notify(chats: QuerySet[Chat]) -> None:
    transaction.on_commit(notifications.feed_changed)
    for chat_id, worker_id in chats.values_list("id", "lease__worker"):
        transaction.on_commit(partial(notifications.chat_changed, chat_id))
        if worker_id:
            transaction.on_commit(partial(notifications.wake, worker_id, chat_id))
