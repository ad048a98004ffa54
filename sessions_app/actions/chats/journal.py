"""Writing to a chat's transcript. Every function here runs inside a change."""

import hashlib
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from django.utils import timezone

from orca_web.platform.english import _
from sessions_app.actions.alerts import alert_of_chat
from sessions_app.models import Chat, FullText, Item, Message
from sessions_app.rules.alerts import AlertEvent
from sessions_app.rules.problems import Code, Problem

# A block is drawn again whenever one of its items changes, so its size must be bounded.
BLOCK_SIZE = 40
PREVIEW_CHARACTERS = 4000
STORED_CHARACTERS = 10 * 1024 * 1024
EVENTS = {Code.RATE_LIMITED: AlertEvent.LIMIT, Code.BUDGET_SPENT: AlertEvent.BUDGET}


def add_item(chat: Chat, kind: str, **fields: Any) -> Item:
    chat.last_seq += 1
    item = Item(chat=chat, seq=chat.last_seq, kind=kind, turn_id=chat.turn_id, **fields)
    item.block = _block_for(chat, item)
    save_item(chat, item)
    return item


def save_item(chat: Chat, item: Item) -> None:
    item.revision, item.indexed = chat.revision, False
    item.save()


def redraw(chat: Chat, **which: Any) -> None:
    """Mark items as changed, because something that is drawn with them has."""
    chat.items.filter(**which).update(revision=chat.revision)


def item_key(fence: int, provider_key: str) -> str:
    # Hashed, since the agent chooses its length and PostgreSQL's indexes have a limit.
    return f"{fence}:{hashlib.blake2s(provider_key.encode(), digest_size=12).hexdigest()}"


def find_item(chat: Chat, key: str) -> Item | None:
    # Repeating the index's condition is what lets SQLite use it.
    return next(iter(chat.items.filter(key=key).exclude(key="")), None)


def store_clipped(chat: Chat, item: Item, fields: Mapping[str, str]) -> None:
    """Put long texts in the item's data as previews, with the whole of each kept beside it."""
    clipped = {name for name in item.data.get("clipped", []) if name not in fields}
    for name, text in fields.items():
        item.data[name] = text[:PREVIEW_CHARACTERS]
        if len(text) > PREVIEW_CHARACTERS:
            clipped.add(name)
            whole = text[:STORED_CHARACTERS]
            if len(text) > STORED_CHARACTERS:
                whole += "\n" + _("[Cut here: only the first 10 MB are kept.]")
            FullText.objects.update_or_create(item=item, field=name, defaults={"text": whole})
    item.data["clipped"] = sorted(clipped)
    save_item(chat, item)


def add_notice(chat: Chat, text: str, *, warning: bool = False, key: str = "", **data: Any) -> None:
    data["warning"] = warning
    if key and (earlier := find_item(chat, key)):
        earlier.text, earlier.data = text, data
        save_item(chat, earlier)
    else:
        add_item(chat, Item.Kind.STATUS, text=text, key=key, data=data)


def report_problem(
    chat: Chat, problem: Problem, *, again: Message | None = None, start_only: bool = False
) -> None:
    """Show a failure, and keep the chat in error until the user acts.

    Its Retry sends `again`, or with `start_only` just starts the agent.
    """
    clear_problem(chat)
    again = None if again and again.automatic else again  # sent again, it would be the user's word
    data = {"problem": asdict(problem), "again": again and str(again.id), "start_only": start_only}
    chat.error_item = add_item(
        chat, Item.Kind.STATUS, state=Item.State.FAILED, text=problem.text, data=data
    )
    call_for_attention(chat, EVENTS.get(problem.code, AlertEvent.FAILED), chat.last_seq)


def clear_problem(chat: Chat) -> None:
    if chat.error_item_id:
        redraw(chat, id=chat.error_item_id)
        chat.error_item = None


def call_for_attention(chat: Chat, event: AlertEvent | None, card: int | None = None) -> None:
    """With an `event`, users who are away are told too. `card` is the seq of what it is about."""
    chat.unread = True
    chat.last_activity_at = timezone.now()
    if event:
        alert_of_chat(chat, event, card)


def _block_for(chat: Chat, item: Item) -> int:
    def has_room(block: int) -> bool:
        return chat.items.filter(block=block).count() < BLOCK_SIZE

    # An approval goes with its call, and a subagent's work under the call that began it.
    if item.parent and (item.kind == Item.Kind.REQUEST or has_room(item.parent.block)):
        return item.parent.block
    last = in_last_block(chat)
    if last and last.folded:
        if item.folded and last.turn_id == item.turn_id and has_room(last.block):
            return last.block
        redraw(chat, id=last.id)  # its fold is no longer the one at work
    return item.seq


def in_last_block(chat: Chat) -> Item | None:
    """Any one of its items."""
    return chat.shown_items.order_by("-block").defer("text", "data").first()
