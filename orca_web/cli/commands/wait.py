"""`orca-web wait`: the answer to a chat's last message."""

from argparse import Namespace

from orca_web.cli.client import Client
from orca_web.cli.following import follow
from orca_web.cli.problems import Problem
from orca_web.config import Config


def run(config: Config, arguments: Namespace) -> int:
    client = Client(config)
    messages = client.get(f"/chats/{client.find_chat(arguments.chat)}/messages")["messages"]
    sent = [message for message in messages if message["state"] != "withdrawn"] or messages
    if not sent:
        raise Problem("Nothing has been sent to this chat.", "no_message")
    return follow(client, sent[-1], arguments)
