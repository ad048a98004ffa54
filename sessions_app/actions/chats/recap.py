"""Telling an agent what was said before it took a chat over. It runs inside a change."""

from orca_web.platform.prompts import render_prompt
from orca_web.platform.text import without_mentions
from sessions_app.models import Chat, Item, Message
from sessions_app.rules.messages import MessageState
from sessions_app.rules.shell_commands import is_slash_command

ROOM = 160_000  # characters, which is about a fifth of the smallest context that agents use
LONGEST_WORDS, LONGEST_OUTPUT = 20_000, 600
SPEAKERS = {
    Item.Kind.USER: "user",
    Item.Kind.PROMPT: "supervisor",
    Item.Kind.ASSISTANT: "agent",
    Item.Kind.TOOL: "tool_call",
    Item.Kind.COMMAND: "command_run_by_user",
    Item.Kind.REQUEST: "agent_asked",
}


def add_recap(chat: Chat, message: Message) -> None:
    """With each message until one has arrived. The caller saves the message."""
    if not chat.inherited_seq or is_slash_command(message.text) or cleared_at(chat):
        return
    own = chat.shown_items.filter(seq__gt=chat.inherited_seq, message__state=MessageState.DELIVERED)
    if not own.exclude(message__context="").exists():
        message.context = f"{without_mentions(_recap(chat))}\n{message.context}"


def cleared_at(chat: Chat) -> int:
    """The seq at which its conversation was last cleared, or 0. An epoch counts rewinds too."""
    notices = chat.shown_items.filter(kind=Item.Kind.STATUS, data__has_key="cleared")
    return notices.order_by("seq").values_list("seq", flat=True).last() or 0


def _recap(chat: Chat) -> str:
    """The first request, and as much of the end as there is room for."""
    items = chat.shown_items.filter(seq__lte=chat.inherited_seq, kind__in=SPEAKERS, parent=None)
    items = items.select_related("request").order_by("seq")
    first, latest, room = items.filter(kind=Item.Kind.USER).first(), [], ROOM
    for item in items.reverse().iterator(200):
        said = _said(item)
        room -= len(said[1]) + 40
        if room < 0:
            break
        latest.append(said)
        first = None if item == first else first
    told = {"first": first and _said(first), "latest": latest[::-1], "cut": room < 0}
    return render_prompt("recap", told)


def _said(item: Item) -> tuple[str, str]:
    parts = [_clipped(item.text, LONGEST_WORDS), _clipped(item.data.get("output", ""))]
    if item.kind == Item.Kind.REQUEST:
        answers = [answer for each in item.request.answers.values() for answer in each]
        parts += [f"Answer: {'; '.join(answers) or item.request.decision or 'none'}"]
        parts += [item.request.note]
    return SPEAKERS[Item.Kind(item.kind)], "\n".join(filter(None, parts))


def _clipped(text: str, longest: int = LONGEST_OUTPUT) -> str:
    half = longest // 2
    return text if len(text) <= longest else f"{text[:half]}\n[…]\n{text[-half:]}"
