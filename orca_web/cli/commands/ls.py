"""`orca-web ls`: the chats, most recently active first."""

from argparse import Namespace
from pathlib import PurePath

from orca_web.cli.client import Client, report
from orca_web.config import Config


def run(config: Config, arguments: Namespace) -> int:
    client = Client(config)
    chats = [chat for chat in client.chats() if arguments.all or not chat["archived"]]
    places = {
        tree["id"]: f"{repository['name']}/{tree['branch'] or PurePath(tree['path']).name}"
        for repository in client.get("/repos")["repos"]
        for tree in repository["worktrees"]
    }
    rows = [("CHAT", "STATUS", "AGENT", "WORKTREE", "TITLE")] + [
        (c["id"][:8], c["status"], c["agent"], places.get(c["worktree"], "(removed)"), c["title"])
        for c in chats
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    table = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    report(arguments, {"chats": chats}, "\n".join(table))
    return 0
