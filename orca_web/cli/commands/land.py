"""`orca-web land`: put branches in the merge queue, and wait for what becomes of them."""

import math
import sys
import time
from argparse import Namespace
from pathlib import Path
from typing import Any

from orca_web.cli.client import Client, plain, report
from orca_web.cli.errors import CommandFailed
from orca_web.platform.config import Config

LOOK_EVERY = 0.3  # seconds
# As those of `wait`. The first that applies to any of the branches counts.
EXIT_STATUS = {"cancelled": 4, "needs_user": 3, "landed": 0}
TIMED_OUT = 5


def run(config: Config, arguments: Namespace) -> int:
    client = Client(config)
    wish = {
        "squash": arguments.squash,
        "message": arguments.message if arguments.squash else None,
        "commit": arguments.commit and (arguments.message or True),
        "despite_review": arguments.despite_review,
        "despite_check": arguments.despite_check,
    }
    chosen = find_worktrees(client.get("/repos")["repos"], arguments.worktrees)
    landings = [client.post(f"/worktrees/{each['id']}/land", **wish) for each in chosen]
    if not arguments.no_wait:
        landings = _follow(client, landings, arguments)
    report(arguments, {"landings": landings}, "\n".join(map(_described, landings)))
    states = {each["state"] for each in landings}
    if states - EXIT_STATUS.keys():
        return 0 if arguments.no_wait else TIMED_OUT
    return next(status for state, status in EXIT_STATUS.items() if state in states)


def _follow(client: Client, landings: list[Any], arguments: Namespace) -> list[Any]:
    deadline = time.monotonic() + (math.inf if arguments.timeout is None else arguments.timeout)
    told: dict[str, str] = {}
    while under_way := [each for each in landings if each["state"] not in EXIT_STATUS]:
        for each in under_way:
            if told.get(each["id"]) != (words := _described(each)) and not arguments.json:
                print(plain(words), file=sys.stderr)
                told[each["id"]] = words
        if time.monotonic() > deadline:
            break
        time.sleep(LOOK_EVERY)
        landings = [client.get(f"/landings/{each['id']}") for each in landings]
    return landings


def _described(landing: Any) -> str:
    state = {
        "with_agent": "with its agent",
        "needs_user": "needs you",
        "cancelled": "not landed",
        "landed": f"landed on {landing['base']} as {(landing['commit'] or '')[:10]}",
    }.get(landing["state"], landing["state"])
    unchecked = "Nothing was checked." if landing["commit"] and not landing["check"] else ""
    return " ".join(filter(None, [f"{landing['branch']}: {state}.", landing["reason"], unchecked]))


def find_worktrees(repositories: list[Any], names: list[str]) -> list[Any]:
    """A name is looked for in this folder's repository, or else in all."""
    here = Path.cwd()
    places = {Path(w["path"]): (each, w) for each in repositories for w in each["worktrees"]}
    around = next((places[up] for up in (here, *here.parents) if up in places), None)
    if not names and not around:
        raise CommandFailed("This folder is in no worktree. Name a branch.", "no_worktree")
    candidates = around[0]["worktrees"] if around else [w for _each, w in places.values()]
    chosen = [around[1]] if around and not names else []
    for name in dict.fromkeys(names):
        path = str(Path(name).resolve())
        found = [w for w in candidates if name == w["branch"] or path == w["path"]]
        if len(found) != 1:
            how_many = "More than one worktree" if found else "No worktree"
            raise CommandFailed(f"{how_many} has the branch or the path “{name}”.", "not_found")
        chosen += found
    return chosen
