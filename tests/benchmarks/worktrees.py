"""Snapshots and the Changes panel in a large repository, and search."""

import random
import statistics
import subprocess
import time
from itertools import accumulate, count
from pathlib import Path

import httpx

from sessions_app.git.snapshots.taking import Snapshots
from tests.benchmarks.rows import row
from tests.benchmarks.seeding import add_answers, database_of
from tests.support.product import Product, wait_until
from tests.support.repositories import commit, git, make_repository, write_files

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


def large_repository(product: Product) -> None:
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
    row(f"The first snapshot of {FILES:,} files", (time.perf_counter() - began) * 1000)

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
    row("git status", status)
    row("A snapshot after a small edit", snapshot, 2 * status)
    row("The Changes panel, over HTTP", drawn, 2 * status + 100)


def long_history(product: Product) -> None:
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

    add_answers(product, chat["id"], (text() for _ in range(ITEMS)), indexed=False)
    with database_of(product) as database:
        waiting = "SELECT 1 FROM sessions_app_item WHERE NOT indexed LIMIT 1"
        wait_until(lambda: not database.execute(waiting).fetchall(), "the worker's index", 1200)

    def search(query):
        hits = product.api.get("/search", params={"q": query}).json()["hits"]
        assert bool(hits) != (query == "quagga")

    times = medians(
        lambda: None, *(lambda query=query: search(query) for query in QUERIES.values())
    )
    for what, taken in zip(QUERIES, times, strict=True):
        row(f"Search over {ITEMS:,} items: {what}", taken, 100)


def measure(folder: Path) -> None:
    with Product(folder) as product:
        large_repository(product)
        long_history(product)
