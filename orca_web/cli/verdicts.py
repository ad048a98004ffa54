"""How a `/task` or a `/review` ends. Neither is over with a turn: a reviewer has the last word."""

from typing import Any

from orca_web.cli.client import Client
from orca_web.cli.errors import CommandFailed

Ending = tuple[str, str]  # the outcome, and what to say about it
JOB_ENDS = ("applied", "failed", "stale")
PROOFS = {
    "checks_passed": "Checks passed.",
    "tests_changed": "Checks passed, with changed tests.",
    "check_waived": "Reviewed, with the check waived.",
    "not_run": "Reviewed, not run.",
}


def of_task(client: Client, chat: dict[str, Any]) -> Ending | None:
    link = client.link(chat["id"])
    try:
        task = client.get(f"/chats/{chat['id']}/task")
    except CommandFailed as problem:
        if problem.code != "not_found":
            raise
        return "completed", ""  # a command such as `/task on`
    match task["phase"]:
        case "complete":
            return "completed", _rests_on(task)
        case "cleared":
            return "stopped", "The task was cleared."
        case "awaiting_approval":
            command = f"orca-web send {chat['id'][:8]} '/task approve' --wait"
            return "needs_input", f"The plan is at {link}\nTo approve it: {command}"
        case "paused" if "approve-tests" in task["commands"]:
            return "needs_input", f"The work changes the project's tests. Look at them at {link}"
        case "paused":
            return "stopped", f"The task is paused ({task['pause_reason']}) at {link}"
    if chat["supervision"] == "blocked":
        return "needs_input", f"The task waits for you at {link}"
    return None


def latest_review(client: Client, chat_id: str) -> dict[str, Any]:
    jobs = client.get(f"/chats/{chat_id}/review-jobs")["jobs"]
    *_, latest = (job["id"] for job in jobs if job["kind"] == "change")
    return dict(client.get(f"/review-jobs/{latest}"))


def of_review(client: Client, job: dict[str, Any]) -> Ending | None:
    link = client.link(job["chat"])
    match job["state"], job["verdict"]:
        case "applied", "pass":
            return "completed", _rests_on(job)
        case "applied", _:
            return "failed", f"The changes did not pass. The review is at {link}"
        case "failed", _:
            fault = job["faults"][-1]["kind"] if job["faults"] else "unknown"
            return "failed", f"The review could not finish ({fault}). More is at {link}"
        case "stale", _:
            return "stopped", "The review was cancelled, or the files changed under it."
    return None


def _rests_on(result: dict[str, Any]) -> str:
    outdated = " The files have changed since." if result.get("outdated") else ""
    return PROOFS.get(result.get("proof") or "", "") + outdated
