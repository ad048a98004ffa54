"""What a supervisor does with chats. Every function here runs inside a change."""

from collections.abc import Iterable, Mapping

from orca_web.platform.text import storable, without_mentions
from sessions_app.actions.chats.controls import add_chat, request_stop
from sessions_app.actions.chats.delivery import add_message, withdraw_prompts
from sessions_app.actions.chats.journal import clear_problem
from sessions_app.actions.transaction import call_worker
from sessions_app.models import Attachment, Chat, Message
from sessions_app.rules.messages import Origin
from sessions_app.rules.status import ChatRole


def prompt(
    chat: Chat,
    text: str,
    *,
    users_words: str = "",
    steer: bool = False,
    attachments: Iterable[Attachment] = (),
) -> Message:
    """Only where it first quotes `users_words` can it mention a file."""
    if not chat.is_reviewer:  # whose agent takes all text as it is
        before, own, after = text.partition(users_words) if users_words else (text, "", "")
        text = without_mentions(before) + own + without_mentions(after)
    clear_problem(chat)
    call_worker(chat)
    message = add_message(chat, origin=Origin.SUPERVISOR, text=storable(text), steer=steer)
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


def add_reviewer(parent: Chat, agent: str, options: Mapping[str, str], title: str) -> Chat:
    options = {**options, "permission_mode": "ask"}
    confined = {"role": ChatRole.REVIEWER, "parent": parent, "has_tools": True}
    return add_chat(parent.creator, parent.worktree, agent, options, title=title, **confined)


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
