"""Giving the agent what the user ran with `!`. Every function here runs inside a change.

A command goes with the first message that is written after it has ended. The two are linked in the
transaction that marks the message as `sending`, so the output has exactly that message's fate.
"""

from datetime import timedelta
from typing import Any

from django.db.models import Max
from django.utils import timezone

from orca_web.platform.prompts import render_prompt
from orca_web.platform.text import fenced, without_mentions
from sessions_app.actions.chats.journal import redraw
from sessions_app.models import Chat, Item, Message, ShellCommand
from sessions_app.models.shell_commands import ShellCommandQuerySet
from sessions_app.rules.messages import Origin
from sessions_app.rules.shell_commands import (
    HEAD_START,
    MOST_OUTPUT_WITH_A_MESSAGE,
    MOST_WITH_A_MESSAGE,
    end_of,
    is_slash_command,
)


def output_is_near(chat: Chat) -> bool:
    """A quick command and the message about it are often sent in one breath."""
    since = timezone.now() - timedelta(seconds=HEAD_START)
    return chat.commands.running().filter(item__created_at__gt=since).exists()


def attach_commands(chat: Chat, message: Message) -> None:
    """The caller saves the message."""
    if is_slash_command(message.text):
        return
    found = {*_ended_for(chat, message), *_of_earlier_tries(message)}
    if not found:
        return
    commands = sorted(found, key=lambda command: command.item.seq)
    older, commands = commands[:-MOST_WITH_A_MESSAGE], commands[-MOST_WITH_A_MESSAGE:]
    leave_out(chat, chat.commands.filter(id__in=[command.id for command in older]))
    message.commands.add(*commands)
    redraw(chat, command__in=commands)
    share = MOST_OUTPUT_WITH_A_MESSAGE // len(commands)
    told = {"commands": [_as_told(command.item, share) for command in commands]}
    message.context = without_mentions(render_prompt("shell_commands", told)) + "\n"


def detach_commands(chat: Chat, message: Message) -> None:
    """The agent provably never read the message. The caller saves it."""
    if message.context:
        redraw(chat, command__messages=message)
        message.commands.clear()
        message.context = ""


def leave_out(chat: Chat, commands: ShellCommandQuerySet) -> None:
    if found := list(commands.values_list("id", flat=True)):
        chat.commands.filter(id__in=found).update(left_out=True)
        redraw(chat, command__in=found)


def _ended_for(chat: Chat, message: Message) -> list[ShellCommand]:
    ended = chat.commands.unsent().exclude(item__state=Item.State.OPEN).select_related("item")
    if message.automatic:
        # Orca's own prompt speaks for the user only as far as their latest `/task` or the like.
        asked = chat.messages.filter(origin=Origin.COMMAND, item__rewound_by=None)
        ended = ended.filter(item__seq__lt=asked.aggregate(seq=Max("item__seq"))["seq"] or 0)
    return list(ended)


def _of_earlier_tries(message: Message) -> list[ShellCommand]:
    """They go again just when the text does."""
    tries, earlier = [], None if message.known_in else message.retry_of
    while earlier:
        tries.append(earlier)
        earlier = earlier.retry_of
    had = ShellCommand.objects.filter(messages__in=tries, left_out=False, item__rewound_by=None)
    return list(had.select_related("item"))


def _as_told(item: Item, longest: int) -> dict[str, Any]:
    output = end_of(item.data["output"], longest)
    return {
        **item.data,
        "session": fenced(f"$ {item.text}\n{output}", "console"),
        "is_clipped": item.data["is_clipped"] or output != item.data["output"],
    }
