"""The start, and what Orca's own processes take while they idle. Agents are not counted."""

import time
from pathlib import Path
from statistics import median

import psutil
from playwright.sync_api import expect

from tests.benchmarks.product_in_browser import real_settings
from tests.benchmarks.rows import row
from tests.support.browser import Shell, chromium
from tests.support.model_api.scripted_model import ScriptedModel
from tests.support.product import Product
from tests.support.repositories import make_repository
from tests.support.site import Site

STARTS, CHATS, IDLE_SECONDS = 5, 10, 30


def ours(product: Product) -> list[psutil.Process]:
    serve = psutil.Process(product.process.pid)
    everyone = [serve, *serve.children(recursive=True)]
    return [each for each in everyone if "claude" not in each.name()]


def megabytes(product: Product, kind: str = "pss") -> float:
    """PSS counts a page that processes share once, where a sum of RSS would count it for each."""
    return sum(getattr(each.memory_full_info(), kind) for each in ours(product)) / 2**20


def cpu_percent(product: Product) -> float:
    processes = ours(product)
    before = sum(sum(each.cpu_times()[:4]) for each in processes)
    time.sleep(IDLE_SECONDS)
    return (sum(sum(each.cpu_times()[:4]) for each in processes) - before) / IDLE_SECONDS * 100


def measure(folder: Path, soak_minutes: float = 0) -> None:
    with (
        ScriptedModel() as model,
        Product(folder, real_settings(folder, model)) as product,
        chromium() as browser,
    ):
        repository, starts = make_repository(folder / "shop"), []
        Site(product, model, repository)
        for _ in range(STARTS):
            product.stop()
            began = time.perf_counter()
            product.start()
            shell = Shell.open(browser, product.link)
            expect(shell.composer).to_be_focused()
            starts.append((time.perf_counter() - began) * 1000)
            shell.close()
        row("Start to a usable page", median(starts), 2500)
        time.sleep(3)
        row("Idle memory before the first chat", megabytes(product), 200, "MB")
        row("  as a sum of RSS", megabytes(product, "rss"), unit="MB")
        row("Idle CPU, of one core", cpu_percent(product), 1, "%")

        site = Site(product, model, repository)
        shell, chats = Shell.open(browser, product.link), []
        for number in range(CHATS):
            chats.append(site.new_chat(f"Chat {number}."))
            shell.go_to_chat(f"Chat {number}.")
            shell.send("```python\nprint('Hello')\n```")
            shell.wait_for_answer("Hello")
            if number == 0:
                first = megabytes(product)
        row("  memory after the first chat", first, 240, "MB")
        row("  for each further chat", (megabytes(product) - first) / (CHATS - 1), 1, "MB")
        row(f"  CPU with {CHATS} idle agents and a page open", cpu_percent(product), unit="%")
        if soak_minutes:
            _soak(site, shell, soak_minutes)
        shell.close()


def _soak(site: Site, shell: Shell, minutes: float) -> None:
    """A turn every few seconds, in one chat after another."""
    sizes, ends = [], time.monotonic() + minutes * 60
    while time.monotonic() < ends:
        shell.go_to_chat(f"Chat {len(sizes) % CHATS}.")
        shell.send(f"Turn {len(sizes)}.")
        shell.wait_for_answer(f"Turn {len(sizes)}.")
        site.model.requests.clear()
        time.sleep(2)
        sizes.append(megabytes(site.product))
    row(f"Memory halfway through {len(sizes)} turns", sizes[len(sizes) // 2], unit="MB")
    row("  its growth in the second half", sizes[-1] - sizes[len(sizes) // 2], 5, "MB")
