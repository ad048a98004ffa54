"""Going on from some point of a chat in a new one."""

from contextlib import ExitStack
from copy import copy
from typing import Any, TypeVar
from uuid import UUID, uuid4

from django.db import transaction
from django.db.models import Model
from django.utils.translation import gettext

from orca_web.platform.english import _
from sessions_app import job_kinds
from sessions_app.actions import jobs
from sessions_app.actions.chats.controls import (
    IN_SANDBOX,
    LONGEST_TITLE,
    add_chat,
    warn_of_sandboxed_code,
)
from sessions_app.actions.chats.journal import add_item
from sessions_app.actions.chats.rewinding import (
    continue_from,
    find_message,
    place_before,
    why_not_conversation,
    why_not_files,
)
from sessions_app.actions.ledger import operation, require_users_chat
from sessions_app.actions.transaction import changing
from sessions_app.actions.worktrees.repositories import new_worktree
from sessions_app.models import Chat, FullText, HostJob, Item, Message, Operation, Request
from sessions_app.queries import sandbox_policy
from sessions_app.queries.diffs import read_position
from sessions_app.queries.problems import require_present
from sessions_app.queries.serializers import JobAnswer
from sessions_app.rules.messages import MessageState
from sessions_app.rules.refusals import NotFound, Refusal

M = TypeVar("M", bound=Model)


@operation
def fork(
    asked: Operation, chat_id: UUID, message_id: UUID | None, worktree_name: str | None
) -> JobAnswer:
    """From just before the message, or else from the chat's end."""
    source = Chat.objects.filter(id=chat_id).first()
    message = find_message(message_id) if message_id else None
    if source is None or (message and message.chat_id != source.id):
        raise NotFound(_("There is no such chat, or no such message in it."))
    require_users_chat(source)
    if reason := why_not_conversation(source, message):
        raise Refusal("cannot_fork", reason)
    require_present(source.worktree)
    repository, options = source.worktree.repository, source.saved_options
    options = options | (IN_SANDBOX if sandbox_policy.is_held(asked.user, repository) else {})
    sandbox_policy.require_mode(asked.user, repository, options["permission_mode"])
    arguments: dict[str, Any] = {"source": str(source.id)}
    if message:
        arguments |= {"to_seq": message.item.seq, **place_before(message)}
    elif source.in_turn:
        raise Refusal("chat_busy", _("Wait for the turn to end, or fork from one of its messages."))
    else:
        conversation = source.conversation_id if source.conversation_begun else ""
        arguments |= {"to_seq": source.last_seq + 1, "conversation": conversation, "before": ""}

    with ExitStack() as stored:
        worktree = source.worktree
        if worktree_name is None:
            stored.enter_context(transaction.atomic())
        else:
            if message and (reason := why_not_files(message)):
                raise Refusal("no_snapshot", reason)
            arguments |= {
                "tree": message.tree_before if message else "",
                "message": str(message_id),
            }
            at = read_position(worktree)
            worktree = stored.enter_context(
                new_worktree(worktree.repository, worktree_name, at.head, source=worktree)
            )
            worktree.base = at.base
            worktree.save(update_fields=["base"])
        # So that a deletion of the source either comes first, or sees the job.
        stored.enter_context(changing(source.id))
        title = gettext("Fork of %(title)s") % {"title": source}  # the user's own from now on
        chat = add_chat(asked.user, worktree, source.agent, options, title=title[:LONGEST_TITLE])
        return jobs.enqueue(asked, worktree, job_kinds.FORK, arguments, chat=chat)


def finish_fork(job: HostJob) -> None:
    assert job.chat_id
    source = Chat.objects.get(id=job.arguments["source"])
    with changing(job.chat_id) as chat:
        # The message that told its agent of what it took over may not be among those copied.
        chat.inherited_seq = source.inherited_seq and source.inherited_seq + chat.last_seq
        copy_items(source, chat, job.arguments["to_seq"])
        continue_from(chat, job.result["conversation"])
        chat.catalog = source.catalog
        words = _("Forked from “%(title)s”.") % {"title": source}
        data = {"source": str(source.id), "left_out": job.result.get("left_out", "")}
        add_item(chat, Item.Kind.STATUS, text=words, data=data)
        warn_of_sandboxed_code(chat)
        jobs.finish(job)


def copy_items(source: Chat, chat: Chat, to_seq: int, from_seq: int = 0) -> None:
    earlier = source.shown_items.filter(seq__lt=to_seq, seq__gte=from_seq, kind__in=Item.Kind)
    items = [
        item
        for item in earlier.select_related("message").order_by("seq")
        if item.data.keys().isdisjoint(["rewind", "successor", "race"])
        and (not item.message or item.message.state == MessageState.DELIVERED)
    ]
    messages: dict[UUID | None, Message] = {}
    for message in (item.message for item in items if item.message):
        chat.last_message_number += 1
        own = {"id": uuid4(), "op_id": str(uuid4()), "number": chat.last_message_number}
        messages[message.id] = _copy(message, **own, chat=chat, retry_of=None, fence=0, epoch=0)
    Message.objects.bulk_create(messages.values())
    attached = Message.attachments.through.objects
    attached.bulk_create(
        _copy(link, id=None, message=messages[link.message_id])
        for link in attached.filter(message__chat=source)
        if link.message_id in messages
    )

    fresh = {"id": None, "chat": chat, "revision": chat.revision, "key": "", "indexed": False}
    copies: dict[int | None, Item] = {
        item.id: _copy(
            item,
            **fresh,
            seq=item.seq + chat.last_seq,
            block=item.block + chat.last_seq,
            state=Item.State.INTERRUPTED if item.state == Item.State.OPEN else item.state,
            message=messages.get(item.message_id),
            turn=None,
            parent=None,
        )
        for item in items
    }
    Item.objects.bulk_create(copies.values())
    for item in items:
        copies[item.id].parent = copies.get(item.parent_id)
        copies[item.id].updated_at = item.updated_at  # storing the copy has set it anew
    Item.objects.bulk_update(copies.values(), ["parent", "updated_at"], batch_size=100)
    chat.last_seq += to_seq

    for text in FullText.objects.filter(item__in=earlier).iterator(chunk_size=10):
        _copy(text, id=None, item=copies[text.item_id]).save()
    for request in Request.objects.filter(item__in=earlier):
        state = request.state.replace(Request.State.OPEN, Request.State.INTERRUPTED)
        own = {"id": uuid4(), "chat": chat, "item": copies[request.item_id], "state": state}
        _copy(request, **own, awaited=False, secret_answers={}).save()
    for command in source.commands.filter(item__in=earlier).select_related("item"):
        own = {"id": uuid4(), "chat": chat, "item": copies[command.item_id], "terminal": None}
        # Its output so far is all that the fork will ever see.
        left_out = command.left_out or command.item.state == Item.State.OPEN
        copied = _copy(command, **own, left_out=left_out)
        copied.save()
        copied.messages.set(messages[m.id] for m in command.messages.all() if m.id in messages)


def _copy(row: M, **changes: Any) -> M:
    other = copy(row)
    other._state.adding = True
    other._state.fields_cache.clear()
    for name, value in changes.items():
        setattr(other, name, value)
    return other
