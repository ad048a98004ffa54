"""`orca-web ask`: a new chat in the current folder, and its first answer."""

import json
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
    repository = find_repository(client, Path.cwd())
    options = {"agent": agent, "model": arguments.model, "permission_mode": arguments.mode}
    place = _place(repository, Path.cwd(), arguments)
    work = client.post(f"/repos/{repository['id']}/work", text=text, **options, **place)
    chat = work["chat"]
    if arguments.no_wait:
        print(json.dumps(work) if arguments.json else client.link(chat))
        return 0
    if not arguments.json:
        print(client.link(chat), file=sys.stderr)
    try:
        return follow(client, client.get(f"/messages/{work['message']}"), arguments)
    except KeyboardInterrupt:
        client.post(f"/chats/{chat}/stop")
        raise


def _usual_agent(client: Client) -> str:
    known = [agent["name"] for agent in client.get("/agents")["agents"]]
    latest = [chat["agent"] for chat in client.get("/chats?limit=1")["chats"]]
    return str(next(name for name in latest + known if name in known))


def find_repository(client: Client, here: Path) -> Any:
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


def _place(repository: Any, here: Path, arguments: Namespace) -> dict[str, str | None]:
    by_path = {Path(worktree["path"]): worktree for worktree in repository["worktrees"]}
    found, name = None, arguments.worktree
    if name is not None:
        if not name.strip():
            raise CommandFailed("The worktree needs a name.", "name_empty")
        # The same words must lead to the same worktree the next time.
        names = {name, unused_branch(name, (), ())}
        found = next((w for path, w in by_path.items() if names & {w["branch"], path.name}), None)
    elif not (arguments.new or (found := _around(here, by_path))):
        raise CommandFailed(
            "This folder is in no worktree. Name one with --worktree.", "no_worktree"
        )
    if repository["kind"] == "folder" and not found:
        raise CommandFailed("A plain folder can have no other worktree.", "not_a_repository")
    if found and (arguments.base or arguments.when_done):
        words = "--base and --when-done are for a new worktree. Add --new, or use a new name."
        raise CommandFailed(words, "worktree_given")
    if found:
        return {"worktree": found["id"]}
    return {"name": name, "base": arguments.base, "when_done": arguments.when_done}
