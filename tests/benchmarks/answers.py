"""What an answer costs to draw: at a second visit, while it streams, and at its worst."""

import time
from pathlib import Path
from statistics import median

import psutil

from tests.benchmarks.chatting import CODE, PARAGRAPH
from tests.benchmarks.pages import MOVE
from tests.benchmarks.product_in_browser import product_in_browser
from tests.benchmarks.rows import row
from tests.benchmarks.seeding import add_answers
from tests.support.hard_texts import HARD, LONG_BLOCKS
from tests.support.model_api.model_script import Text, steps

RUNS, ANSWERS, WORST_SHOWN = 15, 15, 5
NOISE = 1.2  # two medians of the same thing differ by so much
DELTA, DELAY = 40, 0.004  # characters, seconds
PAINTED = "() => new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"


def measure(folder: Path) -> None:
    with product_in_browser(folder) as (site, shell):
        visitor = Visitor(site, shell)
        _revisit(visitor)
        _stream(site, shell)
        _draw_hard_texts(visitor)


class Visitor:
    def __init__(self, site, shell) -> None:
        self.site, self.page = site, shell.page
        self.empty = site.new_chat("Empty")
        self._worktree = site.get(f"/chats/{self.empty}")["worktree"]
        self._web = psutil.Process(site.product.pids().web)
        self._browser = self.page.context.new_cdp_session(self.page)
        self._browser.send("Performance.enable", {"timeDomain": "threadTicks"})

    def chat_with(self, answers: list[str]) -> str:
        chat = self.site.post("/chats", worktree=self._worktree, agent="claude")["id"]
        add_answers(self.site.product, chat, answers, indexed=True)
        return chat

    def visit(self, chat: str) -> tuple[float, float, float]:
        """Until it is painted: the wait, and the CPU time of the web process and of the page."""
        for each in (self.empty, chat):
            self.page.locator(f"#chat-{each}").wait_for(state="attached")
            time.sleep(0.3)
            before = self._clocks()
            self.page.evaluate(MOVE, each)
            self.page.evaluate(PAINTED)
        wait, web, page = (1000 * (b - a) for a, b in zip(before, self._clocks(), strict=True))
        return wait, web, page

    def _clocks(self) -> tuple[float, float, float]:
        metrics = self._browser.send("Performance.getMetrics")["metrics"]
        page = next(each["value"] for each in metrics if each["name"] == "TaskDuration")
        return time.perf_counter(), sum(self._web.cpu_times()[:2]), page


def _revisit(visitor: Visitor) -> None:
    long = ((PARAGRAPH * 2 + CODE) * 20)[:20_000]
    chats = [
        visitor.chat_with([f"Answer {n}. {text}" for n in range(ANSWERS)])
        for text in (PARAGRAPH, long)
    ]
    visits = [[visitor.visit(chat) for chat in chats] for _ in range(RUNS + 1)]
    short_ones, long_ones = (
        [median(clock) for clock in zip(*of_one, strict=True)]
        for of_one in zip(*visits[1:], strict=True)
    )
    row(f"Revisit a chat of {ANSWERS} short answers", short_ones[0])
    row("  CPU time of the web process", short_ones[1])
    row("  CPU time of the page", short_ones[2])
    row(
        "Revisit one whose answers have 20,000 characters each", long_ones[0], short_ones[0] * NOISE
    )
    row("  CPU time of the web process", long_ones[1])
    row("  CPU time of the page", long_ones[2])
    row("  its first visit, run once", visits[0][1][0])


def _stream(site, shell) -> None:
    frames: list[str] = []
    shell.page.on(
        "websocket", lambda socket: socket.on("framereceived", lambda f: frames.append(f))
    )
    for kind, make in LONG_BLOCKS.items():
        text = make(100_000) + "\n\nThe end."
        deltas = (text[at : at + DELTA] for at in range(0, len(text), DELTA))
        site.parts[kind] = steps(Text(*deltas, delay=DELAY))
        shell.page.goto(f"{site.product.url}/chats/{site.new_chat(kind)}")
        frames.clear()
        shell.send(kind)
        shell.wait_for_answer("The end.")
        sent = sum(len(frame.encode()) for frame in frames)
        row(f"A streamed {kind} of 100 KB, on the socket", sent / 1000, len(text) / 100, "KB")


def _draw_hard_texts(visitor: Visitor) -> None:
    costs = {}
    for kind, make in HARD.items():
        chat = visitor.chat_with([make(1_000_000)])
        costs[kind] = visitor.visit(chat)
        visitor.site.product.api.patch(f"/chats/{chat}", json={"archived": True}).raise_for_status()
    slowest = sorted(costs, key=costs.get, reverse=True)
    print(f"The slowest of {len(costs)} hard answers of 1 MB, from the click until it is painted:")
    for kind in [*slowest[:WORST_SHOWN], "one line of ["]:
        wait, web, page = costs[kind]
        row(f"  {kind}", wait, 1000)
        row("    CPU time of the web process and the page", web + page)
