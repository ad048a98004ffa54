"""Taking a chat elsewhere: into a file, or into a terminal."""

import shlex
from collections.abc import Iterator
from typing import Any

from django.conf import settings
from django.utils.translation import gettext as _

from orca_web.platform.environment import without_ours
from orca_web.platform.text import fenced
from orca_web.platform.translating import translated
from sessions_app.models import Chat, Host, Item, Request
from sessions_app.providers.terminal import TerminalStart, terminal_start
from sessions_app.queries import host_calls, serializers
from sessions_app.rules.domains import CARD
from sessions_app.rules.messages import MessageState
from sessions_app.rules.refusals import Refusal, Unavailable

FORMAT_VERSION = 1
OURS = (Item.Kind.STATUS, Item.Kind.TURN)
USERS_OWN = (Item.Kind.USER, Item.Kind.COMMAND)


def as_data(chat: Chat) -> dict[str, Any]:
    return {
        "version": FORMAT_VERSION,
        "chat": serializers.serialize_chat(chat),
        "worktree": serializers.serialize_worktree(chat.worktree),
        "items": [
            {**serializers.serialize_item(item), "attachments": _attachments(item)}
            for item in _whole_items(chat)
        ],
    }


def as_markdown(chat: Chat) -> str:
    parts = [f"# {chat}", f"{chat.worktree.repository} / {chat.worktree} · {chat.agent_label}"]
    speaker = ""
    for item in _whole_items(chat):
        name = _("You") if item.kind in USERS_OWN else chat.agent_label
        if item.kind == Item.Kind.PROMPT or item.kind not in list(Item.Kind):
            name = _("Supervisor")
        if text := _markdown_of(item):
            parts += [text] if name == speaker and not item.message else [f"## {name}", text]
            speaker = name
    return "\n\n".join(parts) + "\n"


def terminal_command(chat: Chat) -> TerminalStart:
    agent = chat.profile
    if not agent.protocol.history:
        words = _("Orca knows no command that continues a conversation with %(agent)s.")
        raise Refusal("no_terminal_command", words % {"agent": agent.label})
    if not (chat.conversation_id and chat.conversation_begun):
        raise Refusal("no_terminal_command", _("There is no conversation to continue yet."))
    start = _terminal_start(chat)
    if isinstance(start, str):
        raise Refusal("no_terminal_command", start)
    resume = shlex.join([agent.protocol.history.resume_argument, chat.conversation_id])
    start["command"] = f"cd {shlex.quote(chat.worktree.path)} && {start['command']} {resume}"
    return start


def _terminal_start(chat: Chat) -> TerminalStart | str:
    host = chat.worktree.repository.host
    try:
        return host_calls.start_in_terminal.ask(host, chat.agent)
    except Unavailable:
        # A terminal is most wanted when the worker is down. A lone host is this machine.
        if Host.objects.exclude(id=host.id).exists():
            raise
        config = settings.ORCA
        return terminal_start(
            chat.profile, config.agent_paths, without_ours(config.user_environment)
        )


def _whole_items(chat: Chat) -> Iterator[Item]:
    items = chat.shown_items.select_related("message", "parent", "request").order_by("seq")
    for item in items.prefetch_related("full_texts", "message__attachments").iterator(200):
        clipped = item.data.pop("clipped", [])
        item.data |= {t.field: t.text for t in item.full_texts.all() if t.field in clipped}
        yield item


def _attachments(item: Item) -> list[str]:
    return [each.name for each in item.message.attachments.all()] if item.message else []


def _markdown_of(item: Item) -> str:
    if item.message:
        notes = [_("Attached: %(name)s") % {"name": name} for name in _attachments(item)]
        notes += filter(None, [_fate_of_message(item.message.state)])
        return "\n\n".join([item.text, *(f"*({note})*" for note in notes)])
    if item.kind == Item.Kind.TOOL:
        fields = {"subject": "", "arguments": "json", "diff": "diff", "output": ""}
        blocks = [fenced(item.data[f], kind) for f, kind in fields.items() if item.data.get(f)]
        state = "" if item.state == Item.State.DONE else f" ({_state_of(item)})"
        return "\n\n".join([f"**{item.data.get('name', '')}**{state}", *blocks])
    if item.kind == Item.Kind.COMMAND:
        status = item.data["exit_code"]
        outcome = _state_of(item) if status is None else _("exit %(code)s") % {"code": status}
        session = fenced(f"$ {item.text}\n{item.data['output']}", "console")
        return f"{session}\n\n*({translated(item.data['error'] or '') or outcome})*"
    if item.kind == Item.Kind.ASSISTANT:
        return item.text
    lines = (translated(item.text) if item.kind in OURS else item.text).splitlines()
    if item.kind == Item.Kind.REQUEST:
        given = [answer for each in item.request.answers.values() for answer in each]
        lines += ["", f"*{'; '.join(given) or _fate_of_request(item)}*"]
        lines += ["", *item.request.note.splitlines()] if item.request.note else []
    return "\n".join(f"> {line}".rstrip() for line in lines)


def _fate_of_message(state: str) -> str:
    fates: dict[str, str] = {
        MessageState.QUEUED: _("Waiting"),
        MessageState.SENDING: _("Sending…"),
        MessageState.REJECTED: _("Not sent"),
        MessageState.UNCONFIRMED: _("Unconfirmed: the agent may or may not have this"),
        MessageState.WITHDRAWN: _("Withdrawn"),
    }
    return fates.get(state, "")


def _state_of(item: Item) -> str:
    states: dict[str, str] = {
        Item.State.OPEN: _("running"),
        Item.State.DONE: _("done"),
        Item.State.FAILED: _("failed"),
        Item.State.INTERRUPTED: _("interrupted"),
    }
    return states[item.state]


def _fate_of_request(item: Item) -> str:
    """In the words of its card."""
    request = item.request
    if request.state != Request.State.ANSWERED:
        return _("Not answered")
    if request.decision == "deny":
        return _("Denied") if request.kind in ("approval", CARD) else _("Declined")
    if item.data.get("by_rule"):
        return _("Allowed by a remembered rule")
    if item.data.get("remembered"):
        return _("Remembered")
    if request.decision == "allow_always":
        return _("Always allowed")
    return _("Allowed once") if request.kind == CARD else _("Approved")
