"""`orca-web pr`: open a worktree's pull request, see how it stands, and see it through."""

from argparse import Namespace
from typing import Any

from orca_web.cli.client import Client, report
from orca_web.cli.commands.land import find_worktrees
from orca_web.platform.config import Config


def run(config: Config, arguments: Namespace) -> int:
    client, action = Client(config), arguments.action
    [worktree] = find_worktrees(
        client.get("/repos")["repos"], [*filter(None, [arguments.worktree])]
    )
    route = f"/worktrees/{worktree['id']}/pull-request"
    if action == "open":
        drafted = client.get(f"{route}/suggestion")
        words = {name: vars(arguments)[name] or drafted[name] for name in ("title", "body")}
        how = {name: vars(arguments)[name] for name in ("draft", "commit", "automatic")}
        client.post(
            route, branch=drafted["branch"], base=drafted["base"], proof=True, **words, **how
        )
    elif action == "link":
        client.post(f"{route}/link", number=arguments.number)
    elif action == "merge":
        how = {"method": arguments.method, "in_spite_of_checks": arguments.despite_checks}
        client.post(f"{route}/merge", head=arguments.head, **how)
    elif action != "show":
        client.post(f"{route}/{action}")
    pull = client.get(route)
    report(arguments, pull, _described(pull))
    return 0


def _described(pull: Any) -> str:
    state = "draft" if pull["draft"] and pull["state"] == "open" else pull["state"]
    lines = [
        f"#{pull['number']} {pull['title']}",
        f"{pull['url']} ({state}, at {pull['head'][:10]})",
    ]
    lines += [f"{check['result']}: {check['name']}" for check in pull["checks"]]
    lines += [f"{each['state'].replace('_', ' ')}: {each['author']}" for each in pull["reviews"]]
    feedback = [each["state"] for each in pull["feedback"] if each["trusted"]]
    if pull["round"] != "none":
        lines.append("Its feedback is with the agent.")
    elif pull["state"] == "open" and (new := feedback.count("new")):
        lines.append(f"New failed checks and comments: {new}. `orca-web pr send` sends them.")
    if answered := feedback.count("answered"):
        lines.append(f"Replies that wait for you on the page: {answered}.")
    return "\n".join(filter(None, [*lines, pull["notice"], pull["trouble"]]))
