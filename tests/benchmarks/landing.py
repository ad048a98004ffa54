"""Ten sound branches through the merge queue."""

import time
from pathlib import Path

from tests.benchmarks.rows import row
from tests.support.product import Product, wait_until
from tests.support.repositories import commit, git, make_repository

BRANCHES, CHECK_SECONDS = 10, 5


def measure(folder: Path) -> None:
    with Product(folder) as product:

        def ask(method: str, path: str, /, **body: object) -> dict:
            return product.api.request(method, path, json=body or None).raise_for_status().json()

        project = make_repository(folder / "project")
        repository = f"/repos/{ask('POST', '/repos', path=str(project))['id']}"
        ask("PATCH", repository, check_command=f"sleep {CHECK_SECONDS}", unsandboxed_checks=True)
        worktrees = [ask("POST", f"{repository}/worktrees", name=f"w{n}") for n in range(BRANCHES)]
        for number, worktree in enumerate(worktrees):
            commit(worktree["path"], {f"work/{number}": "Done\n"})

        def ended(entry: dict) -> dict | None:
            now = ask("GET", f"/landings/{entry['id']}")
            return None if now["state"] in ("queued", "checking") else now

        began = time.perf_counter()
        entries = [ask("POST", f"/worktrees/{each['id']}/land") for each in worktrees]
        entries = [wait_until(lambda each=each: ended(each), "a landing") for each in entries]
        seconds = time.perf_counter() - began

    assert all(each["state"] == "landed" and each["check"]["succeeded"] for each in entries)
    assert len(git(project, "ls-files", "work").split()) == BRANCHES
    row(
        f"{BRANCHES} branches land, with a check of {CHECK_SECONDS} s",
        seconds,
        3 * CHECK_SECONDS,
        "s",
    )
    row("Runs of the check that passed them", len({e["check"]["tree"] for e in entries}), unit="")
