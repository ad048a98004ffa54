"""`orca-web wait`: the answer to a chat's last message."""

from argparse import Namespace
from typing import Any

from orca_web.cli.client import Client
from orca_web.cli.errors import CommandFailed
from orca_web.cli.following import follow
from orca_web.platform.config import Config


def run(config: Config, arguments: Namespace) -> int:
    client = Client(config)
    messages = client.get(f"/chats/{client.find_chat(arguments.chat)}/messages")["messages"]
    sent = [message for message in messages if message["state"] != "withdrawn"] or messages
    if not sent:
        raise CommandFailed("Nothing has been sent to this chat.", "no_message")
    return follow(client, max(sent, key=_place_in_transcript), arguments)


def _place_in_transcript(message: dict[str, Any]) -> tuple[bool, str]:
    """A paused message may have been sent after one that was typed later."""
    due = message["state"] == "queued" and not message["paused"]
    return due, message["written_at"] or message["accepted_at"]
