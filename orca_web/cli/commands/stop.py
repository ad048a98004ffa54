"""`orca-web stop`: cancel a chat's turn."""

from argparse import Namespace

from orca_web.cli.client import Client, report
from orca_web.config import Config


def run(config: Config, arguments: Namespace) -> int:
    client = Client(config)
    route = f"/chats/{client.find_chat(arguments.chat)}"
    supervised = client.get(route)["supervision"]
    chat = client.post(f"{route}/stop", force=arguments.force)
    lines = ["Stopping."] if chat["stopping"] else []
    if chat["supervision"] in ("running", "reviewing"):
        lines.append(f"Its /review goes on. You can cancel that at {client.link(chat['id'])}")
    elif supervised and not chat["supervision"]:
        lines.append("Its task is paused.")
    lines = lines or ["It was not working."]
    lines += [f"Withdrawn: {message['text']}" for message in chat["withdrawn"]]
    report(arguments, chat, "\n".join(lines))
    return 0
