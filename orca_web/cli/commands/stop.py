"""`orca-web stop`: cancel a chat's turn and its /review, and pause its task."""

from argparse import Namespace

from orca_web.cli.client import Client, report
from orca_web.cli.errors import CommandFailed
from orca_web.cli.verdicts import JOB_ENDS
from orca_web.platform.config import Config


def run(config: Config, arguments: Namespace) -> int:
    client = Client(config)
    route = f"/chats/{client.find_chat(arguments.chat)}"
    before = client.get(route)["supervision"]
    reviews = _open_reviews(client, route)
    chat = client.post(f"{route}/stop", force=arguments.force)
    lines = ["Stopping."] if chat["stopping"] else []
    if reviews - _open_reviews(client, route):
        lines.append("Its /review is cancelled.")
    if before and not chat["supervision"] and _has_paused_task(client, route):
        lines.append("Its task is paused.")
    lines = lines or ["It was not working."]
    lines += [f"Withdrawn: {message['text']}" for message in chat["withdrawn"]]
    report(arguments, chat, "\n".join(lines))
    return 0


def _open_reviews(client: Client, route: str) -> set[str]:
    jobs = client.get(f"{route}/review-jobs")["jobs"]
    return {job["id"] for job in jobs if job["kind"] == "change" and job["state"] not in JOB_ENDS}


def _has_paused_task(client: Client, route: str) -> bool:
    try:
        return bool(client.get(f"{route}/task")["phase"] == "paused")
    except CommandFailed as problem:
        if problem.code != "not_found":
            raise
        return False
