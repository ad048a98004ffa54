"""The board over a hundred real worktrees, and what git does while nothing changes."""

import shutil
import time
from pathlib import Path
from statistics import median

import httpx
import psutil

from tests.benchmarks.product_in_browser import real_settings
from tests.benchmarks.rows import row
from tests.benchmarks.seeding import database_of
from tests.support.browser import Shell, chromium
from tests.support.model_api.scripted_model import ScriptedModel
from tests.support.product import Product, wait_until
from tests.support.repositories import commit, make_repository, write_files, write_script
from tests.support.site import Site

WORKTREES, RUNS, IDLE_SECONDS = 100, 15, 30
LAST_BYTE = "performance.getEntriesByType('navigation')[0].responseEnd"
# From the click until the board is in the page and laid out.
MOVE = """() => new Promise((resolve) => {
  const began = performance.now();
  new MutationObserver((_, observer) => {
    if (!document.getElementById("board")) return;
    observer.disconnect();
    document.body.offsetHeight;
    resolve(performance.now() - began);
  }).observe(document.querySelector("main"), { childList: true });
  document.getElementById("to-board").click();
})"""


def measure(folder: Path) -> None:
    calls = folder / "git-calls"
    counting = write_script(folder / "bin/git", f'echo >>{calls}\nexec {shutil.which("git")} "$@"')
    with ScriptedModel() as model, chromium() as browser:
        product = Product(folder, real_settings(folder, model))
        product.environment["PATH"] = f"{counting.parent}:{product.environment['PATH']}"
        with product:
            site = Site(product, model, make_repository(folder / "shop"))
            _seed(site)
            shell = Shell.open(browser, product.link)

            def load() -> float:
                time.sleep(0.4)
                shell.page.goto(product.url)
                assert shell.page.locator(".work").count() == WORKTREES
                return shell.page.evaluate(LAST_BYTE)

            def move() -> float:
                shell.sidebar.get_by_role("link", name="Fleet").click()
                shell.page.get_by_role("heading", name="Fleet").wait_for()
                time.sleep(0.4)
                return shell.page.evaluate(MOVE)

            what = f"The board of {WORKTREES} worktrees, until its last byte"
            row(what, median(load() for _ in range(RUNS)), 150)
            row("  the web process's CPU time for that", _cpu_of_a_load(product))
            row("  from a click until it is laid out", median(move() for _ in range(RUNS)), 150)

            _wait_for_quiet(calls)
            before = calls.stat().st_size
            shell.page.wait_for_timeout(IDLE_SECONDS * 1000)
            what = f"  git processes in {IDLE_SECONDS} s of idling on it"
            row(what, calls.stat().st_size - before, 0, "")

            began = time.perf_counter()
            commit(site.repository, {"README.md": "Changed\n"})
            wait_until(lambda: all(w["behind"] for w in _work(site)), "every forecast", 600)
            row("  every forecast, after the base moves", time.perf_counter() - began, unit="s")
            shell.close()


def _cpu_of_a_load(product: Product) -> float:
    web = psutil.Process(product.pids().web)
    with httpx.Client(follow_redirects=True, trust_env=False, timeout=60) as client:
        client.get(product.link)
        before = sum(web.cpu_times()[:2])
        for _ in range(RUNS):
            assert 'id="board"' in client.get(product.url).text
        return (sum(web.cpu_times()[:2]) - before) / RUNS * 1000


def _work(site: Site) -> list[dict]:
    time.sleep(0.5)
    return site.get("/board")["work"]


def _seed(site: Site) -> None:
    """Every fifth conflicts with another, and every other one has uncommitted work."""
    for number in range(WORKTREES):
        files = {f"feature-{number}.py": "pass\n" * number}
        if number % 5 == 0:
            files[f"shared-{number // 10}.txt"] = f"{number}\n"
        change = commit if number % 2 else write_files
        change(site.folder_of(site.new_chat(f"Piece of work {number}")), files)
    wait_until(lambda: all(w["group"] == "ready" for w in _work(site)), "the forecasts", 600)
    with database_of(site.product) as database, database:
        database.execute("UPDATE sessions_app_chat SET cost_usd = 0.42")
        database.execute("UPDATE sessions_app_repository SET check_command = 'true'")
    for work in _work(site)[::5]:
        site.post(f"/worktrees/{work['worktree']}/check")
    _wait_for_quiet(site.product.folder / "git-calls")


def _wait_for_quiet(calls: Path) -> None:
    def is_quiet() -> bool:
        before = calls.stat().st_size
        time.sleep(5)
        return calls.stat().st_size == before

    wait_until(is_quiet, "git to rest", 600)
