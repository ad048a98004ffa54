"""`orca-web ask`: a new chat in the current folder, and its first answer."""

import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from orca_web.cli.client import Client, message_text
from orca_web.cli.errors import CommandFailed
from orca_web.cli.following import follow
from orca_web.platform.config import Config
from sessions_app.git.names import unused_branch


def run(config: Config, arguments: Namespace) -> int:
    text, client = message_text(arguments), Client(config)
    agent = arguments.agent or _usual_agent(client)
    worktree = _worktree(client, Path.cwd(), arguments.worktree)
    options = {"model": arguments.model, "permission_mode": arguments.mode}
    chat = client.post("/chats", worktree=worktree["id"], agent=agent, **options)["id"]
    try:
        message = client.post(f"/chats/{chat}/messages", text=text)
    except CommandFailed as problem:
        if problem.code != "unreachable":  # it was refused, and the chat would stay empty
            client.patch(f"/chats/{chat}", archived=True)
        raise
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


def _repository(client: Client, here: Path) -> Any:
    try:
        return client.post("/repos", path=str(here))
    except CommandFailed as problem:
        if problem.code != "forbidden":
            raise
    known = client.get("/repos")["repos"]
    by_path = {Path(worktree["path"]): each for each in known for worktree in each["worktrees"]}
    if found := _around(here, by_path):
        return found
    raise CommandFailed(
        "This folder is in none of your repositories. Staff can add it.", "forbidden"
    )


def _around(folder: Path, by_path: dict[Path, Any]) -> Any:
    return next((by_path[up] for up in (folder, *folder.parents) if up in by_path), None)


def _worktree(client: Client, here: Path, name: str | None) -> Any:
    repository = _repository(client, here)
    by_path = {Path(worktree["path"]): worktree for worktree in repository["worktrees"]}
    if name is None:
        if found := _around(here, by_path):
            return found
        raise CommandFailed(
            "This folder is in no worktree. Name one with --worktree.", "no_worktree"
        )
    # The same words must lead to the same worktree the next time.
    names = {name, unused_branch(name, (), ())}
    for path, worktree in by_path.items():
        if names & {worktree["branch"], path.name}:
            return worktree
    return client.post(f"/repos/{repository['id']}/worktrees", name=name)
