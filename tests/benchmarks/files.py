"""The tree, the filter and the palette's searches, in a worktree of 50,000 files."""

import time
from contextlib import suppress
from pathlib import Path
from statistics import median

import psutil

from tests.benchmarks.rows import row
from tests.support.product import Product
from tests.support.repositories import git, make_repository, write_files

FOLDERS, FILES_EACH, RUNS, TARGET = 1000, 50, 15, 200
LAST = "src/package_39/module_999"


def measure(folder: Path) -> None:
    project = _make_project(folder / "project")
    with Product(folder) as product:
        api = product.api
        repository = api.post("/repos", json={"path": str(project)}).json()["id"]
        made = api.post(f"/repos/{repository}/worktrees", json={"name": "work"}, timeout=600)
        worktree = made.raise_for_status().json()
        write_files(Path(worktree["path"]), {f"{LAST}/new.py": "just_written = 1\n"})
        time.sleep(1)
        git(worktree["path"], "status")  # as an agent soon does, which refreshes git's index
        product.api.get(product.link)  # the pieces of a page take a cookie, and no token
        time.sleep(10)  # Orca counts the new worktree's changes

        def once(piece: str, expected: str, **query: str) -> tuple[float, float]:
            url = f"{product.url}/worktrees/{worktree['id']}/files/{piece}"
            cpu, began = _cpu_seconds(product), time.perf_counter()
            answer = api.get(url, params=query).raise_for_status()
            seconds = time.perf_counter() - began
            assert expected in answer.text
            time.sleep(0.1)
            return seconds * 1000, (_cpu_seconds(product) - cpu) * 1000

        def rows(what: str, piece: str, expected: str, **query: str) -> None:
            waits, cpus = zip(*(once(piece, expected, **query) for _ in range(RUNS)), strict=True)
            row(what, median(waits), TARGET)
            row("  CPU time, git's included", median(cpus))

        rows("The top of the tree, among 50,000 files", "folder", "src")
        rows("A folder of 50 files", "folder", "new.py", path=LAST)
        rows("The filter, for a letter that every path has", "names", "view_0_0.py", q="v")
        rows("A file by its name", "names", "view_999_49.py", q="view_999_49", palette="")
        first, cpu = once("lines", "view_999_49.py", q="handle_999_49_7")
        row("The first search by content, which opens every file", first, TARGET)
        row("  CPU time, git's included", cpu)
        time.sleep(10)  # the worker makes its copy of the text
        rows("Content that every file has", "lines", "view_0_0.py", q="respond")
        rows("Content that only the last file has", "lines", "view_999_49.py", q="handle_999_49_7")
        rows("Content that has just been written", "lines", "new.py", q="just_written")


def _make_project(folder: Path) -> Path:
    """Each file is about 1 kB."""
    project = make_repository(folder)
    for module in range(FOLDERS):
        files = {
            f"view_{module}_{file}.py": "".join(
                f"def handle_{module}_{file}_{n}(request):\n    return respond(request, {n})\n"
                for n in range(15)
            )
            for file in range(FILES_EACH)
        }
        write_files(project / f"src/package_{module // 25}/module_{module}", files)
    git(project, "-c", "core.bigFileThreshold=1", "add", "--all")  # into one pack, as in a clone
    git(project, "commit", "--quiet", "--message", "Add the modules")
    return project


def _cpu_seconds(product: Product) -> float:
    total = 0.0
    for process in psutil.Process(product.process.pid).children(recursive=True):
        with suppress(psutil.Error):
            total += sum(process.cpu_times()[:4])
    return total
