"""Celery's wakes, with the sweep that would make up for them turned off."""

import psutil

from tests.cli.commands import orca_web_after
from tests.support.product import Product, wait_until
from tests.support.repositories import make_repository

NO_SWEEP = (
    "from sessions_app.runtime.worker import chores; real = chores.do_and_rest; "
    "chores.do_and_rest = lambda chore, period, again: "
    "real(chore, 3600 if '_sweep' in repr(chore) else period, again)"
)


def test_a_job_a_message_and_a_review_each_reach_the_worker(tmp_path):
    command = orca_web_after(
        f"from orca_web.cli import parts; parts.ORCA_WEB = {orca_web_after(NO_SWEEP)}"
    )
    with Product(tmp_path, command=command) as product:

        def post(route, **body):
            return product.api.post(route, json=body).raise_for_status().json()

        repository = post("/repos", path=str(make_repository(tmp_path / "shop")))["id"]
        worktree = post(f"/repos/{repository}/worktrees", name="work")
        assert product.api.get(f"/worktrees/{worktree['id']}").json()["state"] == "ready"

        # No agent is installed, so a start that fails shows that the worker has been there.
        chat = post("/chats", worktree=worktree["id"], agent="claude")["id"]
        message = post(f"/chats/{chat}/messages", text="Hello")["id"]
        wait_until(lambda: product.api.get(f"/messages/{message}").json()["cause"], "its outcome")

        post(f"/chats/{chat}/messages", text="/review")
        reviews = f"/chats/{chat}/review-jobs"
        wait_until(
            lambda: product.api.get(reviews).json()["jobs"][0]["state"] == "failed", "its fault"
        )

        # Those failures called for alerts, whose links must not have brought in the web side.
        if psutil.LINUX:
            web, worker = (
                "pydantic_core" in str(psutil.Process(pid).memory_maps())
                for pid in product.pids()[1:3]
            )
            assert (web, worker) == (True, False)
