"""`orca-web ls`: the chats, most recently active first."""

from argparse import Namespace
from pathlib import PurePath
from typing import Any

from orca_web.cli.client import Client, report
from orca_web.platform.config import Config

SUPERVISED = {
    "running": "working",
    "reviewing": "reviewing",
    "approval": "needs_input",
    "blocked": "needs_input",
}


def run(config: Config, arguments: Namespace) -> int:
    client = Client(config)
    chats = [chat for chat in client.chats() if arguments.all or not chat["archived"]]
    places = {
        tree["id"]: f"{repository['name']}/{tree['branch'] or PurePath(tree['path']).name}"
        for repository in client.get("/repos")["repos"]
        for tree in repository["worktrees"]
    }
    rows = [("CHAT", "STATUS", "AGENT", "WORKTREE", "TITLE")] + [
        (c["id"][:8], _status(c), c["agent"], places.get(c["worktree"], "(removed)"), c["title"])
        for c in chats
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    table = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    report(arguments, {"chats": chats}, "\n".join(table))
    return 0


def _status(chat: dict[str, Any]) -> str:
    """Between a task's turns the agent is idle, but the chat is not."""
    status: str = chat["status"]
    return SUPERVISED.get(chat["supervision"], status) if status == "idle" else status
