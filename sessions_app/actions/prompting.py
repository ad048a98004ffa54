"""What a supervisor does with chats. Every function here runs inside a change."""

from collections.abc import Iterable, Mapping
from uuid import uuid4

from sessions_app.actions.changes import call_worker
from sessions_app.actions.chats import request_stop
from sessions_app.actions.delivery import withdraw_prompts
from sessions_app.actions.journal import clear_problem
from sessions_app.models import Attachment, Chat, Lease, Message
from sessions_app.rules.messages import Origin
from sessions_app.rules.text import storable


def prompt(
    chat: Chat, text: str, *, steer: bool = False, attachments: Iterable[Attachment] = ()
) -> Message:
    chat.last_message_number += 1
    clear_problem(chat)
    call_worker(chat)
    message = chat.messages.create(
        number=chat.last_message_number,
        author_id=chat.creator_id,
        op_id=str(uuid4()),
        origin=Origin.SUPERVISOR,
        text=storable(text),
        epoch=chat.epoch,
        steer=steer,
    )
    message.attachments.add(*attachments)
    return message


def offer_tools(chat: Chat, offered: bool) -> None:
    """An agent learns of tools only as it starts, so a running one is replaced once it is free."""
    if chat.has_tools != offered:
        chat.has_tools = offered
        chat.provider_outdated |= offered and lacks_tools(chat)
        call_worker(chat)


def lacks_tools(chat: Chat) -> bool:
    return not chat.lease.released and chat.tools_fence != chat.lease.fence


def add_child(parent: Chat, agent: str, options: Mapping[str, str], title: str) -> Chat:
    child = parent.children.create(
        worktree_id=parent.worktree_id,
        creator_id=parent.creator_id,
        agent=agent,
        saved_options={**options, "permission_mode": "ask"},
        title=title,
        has_tools=True,
    )
    Lease.objects.create(chat=child)
    return child


def dismiss(child: Chat) -> None:
    """End its provider, whatever that is doing. Its conversation stays."""
    withdraw_prompts(child)
    child.start_wanted_at = None
    if not child.lease.released:
        child.provider_outdated = True
        request_stop(child, force=True)


def stop_automatic_turn(chat: Chat) -> None:
    latest = chat.messages.exclude(written_at=None).order_by("written_at").last()
    if chat.in_turn and latest and latest.automatic:
        request_stop(chat, force=False)
