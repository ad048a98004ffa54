"""`orca-web ask`: a new chat in the current folder, and its first answer."""

import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from orca_web.cli.client import Client, message_text
from orca_web.cli.following import follow
from orca_web.cli.problems import Problem
from orca_web.config import Config
from sessions_app.git.names import unused_branch


def run(config: Config, arguments: Namespace) -> int:
    text, client = message_text(arguments), Client(config)
    agent = arguments.agent or _usual_agent(client)
    worktree = _worktree(client, Path.cwd(), arguments.worktree)
    options = {"model": arguments.model, "permission_mode": arguments.mode}
    chat = client.post("/chats", worktree=worktree["id"], agent=agent, **options)["id"]
    message = client.post(f"/chats/{chat}/messages", text=text)
    if not arguments.json:
        print(client.link(chat), file=sys.stderr)
    try:
        return follow(client, message, arguments)
    except KeyboardInterrupt:
        client.post(f"/chats/{chat}/stop")
        raise


def _usual_agent(client: Client) -> str:
    known = [agent["name"] for agent in client.get("/agents")["agents"]]
    latest = [chat["agent"] for chat in client.get("/chats?limit=1")["chats"]]
    return str(next(name for name in latest + known if name in known))


def _worktree(client: Client, here: Path, name: str | None) -> Any:
    repository = client.post("/repos", path=str(here))
    by_path = {Path(worktree["path"]): worktree for worktree in repository["worktrees"]}
    if name is None:
        if found := next((by_path[up] for up in (here, *here.parents) if up in by_path), None):
            return found
        raise Problem("This folder is in no worktree. Name one with --worktree.", "no_worktree")
    # The same words must lead to the same worktree the next time.
    names = {name, unused_branch(name, (), ())}
    for path, worktree in by_path.items():
        if names & {worktree["branch"], path.name}:
            return worktree
    return client.post(f"/repos/{repository['id']}/worktrees", name=name)
