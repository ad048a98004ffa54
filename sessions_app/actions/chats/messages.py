"""What a user does with messages."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from http import HTTPStatus
from uuid import UUID

from django.utils import timezone

from orca_web.platform.english import _
from orca_web.platform.text import storable
from sessions_app.actions.chats.attachments import find_uploads
from sessions_app.actions.chats.delivery import add_message, move, save_message
from sessions_app.actions.chats.journal import clear_problem
from sessions_app.actions.ledger import operation, record, require_users_chat
from sessions_app.actions.transaction import call_worker, changing
from sessions_app.models import Attachment, Chat, Message, Operation
from sessions_app.queries.problems import require_present
from sessions_app.queries.serializers import MessageAnswer, serialize_message
from sessions_app.rules.messages import (
    EDITING_TERM,
    MAX_CHARACTERS,
    MAX_QUEUED,
    MessageMove,
    MessageState,
    title_from,
)
from sessions_app.rules.problems import ProblemKind
from sessions_app.rules.refusals import BadInput, NotFound, Refusal
from sessions_app.supervision import supervisor

UNSENT = (MessageState.REJECTED, MessageState.UNCONFIRMED)


@operation
def send_message(
    asked: Operation,
    chat_id: UUID,
    text: str,
    attachment_ids: Sequence[UUID] = (),
    *,
    epoch: int | None = None,
    viewing: UUID | None = None,
) -> MessageAnswer:
    return accept_message(asked, chat_id, text, attachment_ids, epoch=epoch, viewing=viewing)


def accept_message(
    asked: Operation,
    chat_id: UUID,
    text: str,
    attachment_ids: Sequence[UUID] = (),
    *,
    epoch: int | None,
    viewing: UUID | None,
) -> MessageAnswer:
    text = checked_text(text, may_be_empty=bool(attachment_ids))
    with changing(chat_id) as chat:
        attachments = find_uploads(asked.user, attachment_ids)
        require_as_seen(chat, epoch, viewing)
        accepted = enqueue(chat, asked, text, attachments)
        return record(asked, serialize_message(accepted, attachments), chat)


@operation
def retry_message(asked: Operation, message_id: UUID) -> MessageAnswer:
    """Send the same text as a new message. The old one keeps its outcome."""
    with _changing_message(message_id) as (chat, message):
        failed_turn = chat.error_item and chat.error_item.data["again"] == str(message.id)
        if message.state not in UNSENT and not failed_turn:
            raise Refusal("not_retryable", _("Only a message that failed can be sent again."))
        if Message.objects.filter(retry_of=message).exists():
            raise Refusal("already_retried", _("This message was already sent again."))
        return record(asked, serialize_message(send_again(chat, asked, message)), chat)


def send_again(chat: Chat, asked: Operation, message: Message) -> Message:
    known_in = chat.conversation_id if _agent_has(chat, message) else message.known_in
    attachments = list(message.attachments.all())
    again = enqueue(chat, asked, message.text, attachments, retry_of=message, known_in=known_in)
    save_message(chat, message)
    return again


def _agent_has(chat: Chat, message: Message) -> bool:
    """An agent keeps the prompt of a turn that its model failed. One that was killed may not."""
    failed = chat.problem and chat.problem.kind is ProblemKind.FAILED
    commands = {f"/{command['name']}" for command in chat.catalog.get("commands", [])}
    # A command such as /compact runs only when it is given.
    is_command = not commands.isdisjoint(message.text.split(maxsplit=1)[:1])
    return bool(failed) and not is_command and chat.turns.filter(prompt=message).exists()


@operation
def dismiss_message(asked: Operation, message_id: UUID) -> MessageAnswer:
    with _changing_message(message_id) as (chat, message):
        if message.state not in UNSENT:
            raise Refusal("not_dismissible", _("Only a message that failed can be dismissed."))
        message.dismissed = True
        save_message(chat, message)
        # The chat's error goes with the last message that it cost, and with no other.
        untended = chat.messages.filter(cause=message.cause, dismissed=False, retry=None)
        if chat.problem and chat.problem.text == message.cause and not untended.exists():
            clear_problem(chat)
        return record(asked, serialize_message(message), chat)


@operation
def edit_message(asked: Operation, message_id: UUID, text: str) -> MessageAnswer:
    text = checked_text(text)
    with _changing_queued(message_id) as (chat, message):
        if text != message.text:
            message.text, message.known_in = text, ""
        save_message(chat, message)
        return record(asked, serialize_message(message), chat)


def hold_for_editing(message_id: UUID, editor: UUID) -> None:
    """Keep a queued message, and so those behind it, from the agent. The editor must repeat it."""
    with _changing_queued(message_id) as (chat, message):
        require_users_chat(chat)
        now = time.time()
        others = {other: until for other, until in message.editors.items() if until > now}
        message.editors = others | {str(editor): now + EDITING_TERM}
        save_message(chat, message)


def end_editing(message_id: UUID, editor: UUID) -> None:
    with _changing_message(message_id) as (chat, message):
        if message.editors.pop(str(editor), None):
            save_message(chat, message)
            call_worker(chat)


@operation
def withdraw_message(asked: Operation, message_id: UUID) -> MessageAnswer:
    with _changing_queued(message_id) as (chat, message):
        move(chat, message, MessageMove.WITHDRAW)
        return record(asked, serialize_message(message), chat)


@operation
def send_message_now(asked: Operation, message_id: UUID) -> MessageAnswer:
    """Let a paused message go, or have one that waits its turn steer the turn that is running."""
    with _changing_queued(message_id) as (chat, message):
        require_open(chat)
        if chat.turn_id and chat.changes_sides and not message.paused:
            words = _("This message goes when the turn ends, since the new mode begins only then.")
            raise Refusal("cannot_steer", words)
        if chat.turn_id and not (message.paused or chat.can_steer):
            words = _("%(agent)s takes no message during a turn. This one goes when the turn ends.")
            raise Refusal("cannot_steer", words % {"agent": chat.agent_label})
        message.steer = not message.paused
        message.paused = False
        message.start_at = None
        save_message(chat, message)
        _user_acted(chat)
        call_worker(chat)
        return record(asked, serialize_message(message), chat)


def checked_text(text: str, *, may_be_empty: bool = False) -> str:
    if len(text) > MAX_CHARACTERS:
        sizes = {"limit": f"{MAX_CHARACTERS:,}", "size": f"{len(text):,}"}
        message = _("A message holds up to %(limit)s characters; this one has %(size)s.") % sizes
        raise Refusal("message_too_long", message, HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
    if not (text.strip() or may_be_empty):
        raise BadInput("message_empty", _("The message is empty."))
    return storable(text)


def enqueue(
    chat: Chat,
    asked: Operation,
    text: str,
    attachments: list[Attachment],
    retry_of: Message | None = None,
    known_in: str = "",
) -> Message:
    require_open(chat)
    if chat.messages.queued().count() >= MAX_QUEUED:
        message = _("A chat holds up to %(limit)d queued messages. Wait, or withdraw some.")
        raise Refusal("queue_full", message % {"limit": MAX_QUEUED}, HTTPStatus.TOO_MANY_REQUESTS)
    accepted = add_message(
        chat,
        author_id=asked.user_id,
        op_id=asked.op_id,
        text=text,
        retry_of=retry_of,
        known_in=known_in,
        start_at=timezone.now() if chat.lease.starting else None,
    )
    if attachments:
        accepted.attachments.add(*attachments)
    if not supervisor().take(chat, accepted):
        chat.title = chat.title or title_from(text.strip() or attachments[0].name)
        _user_acted(chat)
        call_worker(chat)
    return accepted


def _user_acted(chat: Chat) -> None:
    chat.recovered = False
    chat.last_activity_at = timezone.now()
    clear_problem(chat)


def require_as_seen(chat: Chat, epoch: int | None, viewing: UUID | None) -> None:
    if epoch is not None and epoch != chat.epoch:
        message = _("The conversation was just cleared. Send this again if it still applies.")
        raise Refusal("checkpoint_stale", message)
    if viewing and chat.viewings.filter(id=viewing, left=True).exists():
        raise Refusal("attachment_detached", _("You had left this chat, so nothing was sent."))


def require_open(chat: Chat) -> None:
    if chat.archived_at:
        raise Refusal("chat_archived", _("This chat is archived. Restore it first."))
    require_present(chat.worktree)


@contextmanager
def _changing_message(message_id: UUID) -> Iterator[tuple[Chat, Message]]:
    found = Message.objects.of_users().filter(id=message_id)
    chat_id = found.values_list("chat", flat=True).first()
    if chat_id is None:
        raise NotFound(_("There is no such message."))
    with changing(chat_id) as chat:
        yield chat, chat.messages.get(id=message_id)


@contextmanager
def _changing_queued(message_id: UUID) -> Iterator[tuple[Chat, Message]]:
    with _changing_message(message_id) as (chat, message):
        if message.state != MessageState.QUEUED:
            raise Refusal("not_queued", _("This message has already left the queue."))
        yield chat, message
