"""Moving messages through their states. Every function here runs inside a change."""

import logging
from functools import partial
from typing import Any
from uuid import uuid4

from django.db import transaction
from django.utils import timezone

from orca_web.platform import logs
from sessions_app.actions.chats.command_context import detach_commands
from sessions_app.actions.chats.journal import add_item
from sessions_app.models import Chat, Item, Message
from sessions_app.rules.messages import MessageMove, MessageState, Origin
from sessions_app.rules.problems import Problem

logger = logging.getLogger(__name__)


def add_message(chat: Chat, **fields: Any) -> Message:
    """It is the chat's creator's, unless the fields say otherwise."""
    chat.last_message_number += 1
    usual = {"author_id": chat.creator_id, "op_id": str(uuid4()), "epoch": chat.epoch}
    return chat.messages.create(number=chat.last_message_number, **usual | fields)


def move(chat: Chat, message: Message, how: MessageMove, problem: Problem | None = None) -> None:
    message.state = how.after(message.state)
    if how is MessageMove.WRITE:
        message.fence, message.written_at = chat.lease.fence, timezone.now()
    elif how is MessageMove.CARRY_OUT:
        message.origin = Origin.COMMAND
        message.fence, message.settled_at = chat.lease.fence, timezone.now()
    elif how is MessageMove.TAKE_BACK:
        message.fence = message.written_at = None
        detach_commands(chat, message)
    else:
        message.settled_at = timezone.now()
    if message.agent_ref:
        message.conversation_id = chat.conversation_id
    if problem:
        message.cause, message.cause_code = problem.text, problem.code
    save_message(chat, message)
    transaction.on_commit(partial(_log_state, message, message.state))


def _log_state(message: Message, state: str) -> None:
    with logs.about(chat=message.chat_id, op=message.op_id):
        logger.info("Message %s is %s", message.id, state)


def save_message(chat: Chat, message: Message) -> None:
    """A message enters the transcript when it first leaves the queue, whatever its outcome."""
    message.save()
    fresh = {"revision": chat.revision, "text": message.text, "indexed": False}
    shown = Item.objects.filter(message=message).update(**fresh)
    if shown or message.state == MessageState.QUEUED:
        return
    if not message.automatic:
        add_item(chat, Item.Kind.USER, text=message.text, message=message)
    elif message.state != MessageState.WITHDRAWN:
        add_item(chat, Item.Kind.PROMPT, text=message.text, message=message)


def reject_due(chat: Chat, problem: Problem) -> list[Message]:
    rejected = list(chat.messages.due())
    for message in rejected:
        move(chat, message, MessageMove.REJECT, problem)
    return rejected


def pause_queue(chat: Chat) -> None:
    """What was queued counted on a turn that did not finish, so it waits for the user."""
    withdraw_prompts(chat)
    for message in chat.messages.due():
        message.paused, message.steer = True, False
        save_message(chat, message)


def withdraw_prompts(chat: Chat) -> None:
    for message in chat.messages.queued().filter(origin=Origin.SUPERVISOR):
        move(chat, message, MessageMove.WITHDRAW)
