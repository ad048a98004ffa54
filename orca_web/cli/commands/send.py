"""`orca-web send`: one more message for a chat."""

from argparse import Namespace

from orca_web.cli.client import Client, message_text, report
from orca_web.cli.following import follow
from orca_web.platform.config import Config


def run(config: Config, arguments: Namespace) -> int:
    text, client = message_text(arguments), Client(config)
    chat = client.find_chat(arguments.chat)
    latest = client.get(f"/chats/{chat}/items?limit=1")["items"]
    message = client.post(f"/chats/{chat}/messages", text=text)
    if arguments.wait:
        return follow(client, message, arguments, after=latest[0]["seq"] if latest else 0)
    report(arguments, message, f"Accepted for {client.link(chat)}")
    return 0
