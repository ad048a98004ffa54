"""`make bench`: snapshots and the Changes panel in a large repository, and search."""

import os
import random
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from itertools import accumulate, count
from pathlib import Path

import httpx

from sessions_app.git.snapshots import Snapshots
from tests.support.product import Product, wait_until
from tests.support.repositories import ISOLATED, commit, git, make_repository, write_files

FILES, ITEMS, RUNS = 50_000, 200_000, 21
QUERIES = {
    "a long word in every item": "everywhere",
    "a word in few": "word19000",
    "two common words": "word1 word2",
    "the start of 20,000 words": "wor",
    "the start of 111 words": "word123",
    "the start of 1,111 words": "word12",
    "no such word": "quagga",
    "Chinese": "登录",
}


def medians(before, *measured) -> list[float]:
    """In ms. They take turns, so that a busy moment weighs on all alike."""
    times = [[] for _ in measured]
    for _ in range(RUNS):
        for each, taken in zip(measured, times, strict=True):
            before()
            began = time.perf_counter()
            each()
            taken.append((time.perf_counter() - began) * 1000)
    return [statistics.median(taken) for taken in times]


def row(what: str, taken: float, target: float) -> bool:
    verdict = "met" if taken <= target else "MISSED"
    print(f"{what:44}{taken:7.0f} ms   target {target:4.0f}   {verdict}")
    return taken <= target


def large_repository(product: Product) -> list[bool]:
    files = {f"part{n % 50}/unit{n % 2500}/file{n}.py": f"value = {n}\n" * 20 for n in range(FILES)}
    folder = make_repository(product.folder / "large", {})
    git(folder, "config", "gc.auto", "0")
    commit(folder, files)
    git(folder, "gc", "--quiet")
    git(folder, "status")  # so that the index no longer doubts files as young as itself
    worktree = product.api.post("/repos", json={"path": str(folder)}).json()["worktrees"][0]["id"]
    snapshots, edits = Snapshots(str(folder), product.folder / "store"), count()
    began = time.perf_counter()
    snapshots.take("turn")
    print(f"{'The first snapshot':44}{(time.perf_counter() - began) * 1000:7.0f} ms")

    def edit():
        write_files(folder, {"part0/unit0/file0.py": f"value = {next(edits)}\n"})

    def panel():
        assert "file0.py" in browser.get(f"/worktrees/{worktree}/changes").text

    with httpx.Client(base_url=product.url, trust_env=False) as browser:
        browser.get(product.link)
        status, snapshot, drawn = medians(
            edit,
            lambda: subprocess.run(["git", "status"], cwd=folder, capture_output=True, check=True),
            lambda: snapshots.take("turn"),
            panel,
        )
    print(f"{'git status':44}{status:7.0f} ms")
    return [
        row("A snapshot after a small edit", snapshot, 2 * status),
        row("The Changes panel, over HTTP", drawn, 2 * status + 100),
    ]


def long_history(product: Product) -> list[bool]:
    worktree = product.api.post("/repos", json={"path": str(product.folder / "home")}).json()[
        "worktrees"
    ][0]
    chat = product.api.post("/chats", json={"worktree": worktree["id"], "agent": "claude"}).json()
    dice, words = random.Random(1), [f"word{rank}" for rank in range(20_000)]
    weights = list(accumulate(1 / (rank + 1) for rank in range(len(words))))

    def text():
        return " ".join(
            ["everywhere", *dice.choices(words, cum_weights=weights, k=60)]
        ) + " 修复登录页面" * (dice.random() < 0.1)

    with closing(sqlite3.connect(product.folder / "data" / "orca.sqlite3", timeout=60)) as database:
        rows = [(chat["id"].replace("-", ""), seq, seq, text()) for seq in range(1, ITEMS + 1)]
        with database:
            database.executemany(
                "INSERT INTO sessions_app_item (chat_id, seq, block, text, revision, kind, state,"
                " key, data, indexed, created_at, updated_at) VALUES"
                " (?, ?, ?, ?, 1, 'assistant', 'done', '', '{}', 0, datetime(), datetime())",
                rows,
            )
        waiting = "SELECT 1 FROM sessions_app_item WHERE NOT indexed LIMIT 1"
        wait_until(lambda: not database.execute(waiting).fetchall(), "the worker's index", 1200)

    def search(query):
        hits = product.api.get("/search", params={"q": query}).json()["hits"]
        assert bool(hits) != (query == "quagga")

    times = medians(
        lambda: None, *(lambda query=query: search(query) for query in QUERIES.values())
    )
    return [row(f"Search: {what}", taken, 100) for what, taken in zip(QUERIES, times, strict=True)]


if __name__ == "__main__":
    os.environ.update(ISOLATED)
    with (
        tempfile.TemporaryDirectory(prefix="orca-bench-") as scratch,
        Product(Path(scratch)) as running,
    ):
        print(f"{FILES:,} files and {ITEMS:,} items; medians of {RUNS}")
        met = large_repository(running) + long_history(running)
    sys.exit(not all(met))
