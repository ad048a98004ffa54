"""`orca-web stop`: cancel a chat's turn."""

from argparse import Namespace

from orca_web.cli.client import Client, report
from orca_web.config import Config


def run(config: Config, arguments: Namespace) -> int:
    client = Client(config)
    chat = client.post(f"/chats/{client.find_chat(arguments.chat)}/stop", force=arguments.force)
    lines = ["Stopping." if chat["stopping"] else "It was not working."]
    lines += [f"Withdrawn: {message['text']}" for message in chat["withdrawn"]]
    report(arguments, chat, "\n".join(lines))
    return 0
