"""`orca-web race`: give one objective to several agents, and print how they ranked."""

import math
import sys
import time
from argparse import Namespace
from pathlib import Path
from typing import Any

from orca_web.cli.client import Client, message_text, report
from orca_web.cli.commands.ask import find_repository
from orca_web.cli.commands.land import LOOK_EVERY, TIMED_OUT
from orca_web.platform.config import Config

NO_WINNER = 3  # as `wait` does, when the user is needed


def run(config: Config, arguments: Namespace) -> int:
    text, client = message_text(arguments), Client(config)
    named = (each.partition(":") for each in arguments.agents)
    entrants = [{"agent": agent, "model": model or None} for agent, _colon, model in named]
    terms = {"base": arguments.base, "permission_mode": arguments.mode}
    terms["approves_plans"] = arguments.approve_plans
    times = {"patience_seconds": arguments.patience, "time_limit_seconds": arguments.time_limit}
    terms |= {name: seconds for name, seconds in times.items() if seconds is not None}
    repository = find_repository(client, Path.cwd())
    race = client.post(f"/repos/{repository['id']}/races", text=text, entrants=entrants, **terms)
    link = client.page(f"/races/{race['id']}")
    if arguments.no_wait:
        report(arguments, race, link)
        return 0
    if not arguments.json:
        print(link, file=sys.stderr)
    deadline = time.monotonic() + (math.inf if arguments.timeout is None else arguments.timeout)
    while race["state"] != "finished" and time.monotonic() < deadline:
        time.sleep(LOOK_EVERY)
        race = client.get(f"/races/{race['id']}")
    placed = sorted(race["entrants"], key=lambda each: each["rank"] or math.inf)
    report(arguments, race, "\n".join([*map(_described, placed), race["summary"] or ""]).strip())
    if race["state"] != "finished":
        return TIMED_OUT
    return 0 if race["result"] == "ranked" else NO_WINNER


def _described(entrant: Any) -> str:
    who = ":".join(filter(None, [entrant["agent"], entrant["model"]]))
    checked = {True: "It passes the check.", False: "It fails the check."}
    if entrant["state"] == "running":
        outcome = "It is still at work, and is judged too if it passes."
    elif entrant["state"] == "finished" and not entrant["files"]:
        outcome = "It finished with no changes."
    else:
        outcome = entrant["cause"] or checked.get(entrant["check_succeeded"], "It is not checked.")
    return f"{entrant['rank'] or '-'}  {entrant['letter']}  {who}: {outcome}"
