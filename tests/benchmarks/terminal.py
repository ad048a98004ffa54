"""From a key to the screen, beside OpenCode's web terminal, and what a flood of output costs."""

import random
import string
import threading
import time
from pathlib import Path
from statistics import median

import psutil

from tests.benchmarks.chatting import DELTAS, WATCH, Script
from tests.benchmarks.opencode_page import opencode_page
from tests.benchmarks.product_in_browser import product_in_browser
from tests.benchmarks.rows import p95, row
from tests.support.product import wait_until
from tests.support.terminals import ShownTerminal

ROUNDS, INTERRUPTS, FLOOD_BYTES = 6, 9, 100_000_000
LINE = "\x1b[32mok\x1b[m a line of a build's log, as long as such lines tend to be, give or take\n"

# Both draw in an animation frame: ours as text, and OpenCode's on a canvas.
TIME_KEYS = """() => {
  window.lags = [];
  let pressed = null;
  addEventListener("keydown", (event) => (pressed = event), true);
  const drawn = (text) => {
    if (!pressed || !text.includes(pressed.key === "c" ? "READY" : pressed.key)) return;
    lags.push(performance.now() - pressed.timeStamp);
    pressed = null;
  };
  const fillText = CanvasRenderingContext2D.prototype.fillText;
  CanvasRenderingContext2D.prototype.fillText = function (text, ...rest) {
    drawn(text);
    return fillText.call(this, text, ...rest);
  };
  const rows = document.querySelector(".xterm-rows");
  const changes = { subtree: true, childList: true };
  if (rows) new MutationObserver(() => drawn(rows.textContent)).observe(rows, changes);
  window.isDrawn = () => !pressed;
}"""


def measure(folder: Path) -> None:
    with product_in_browser(folder) as (site, shell):
        site.model.script = Script()
        with opencode_page(folder, site, shell.page.context.browser) as page:
            page.keyboard.press("Control+`")
            page.locator("canvas").wait_for()
            page.wait_for_timeout(3000)
            theirs = _key_lags(page, page.main_frame)
        chat = site.new_chat()
        site.converse(chat, "hello")
        shell.page.goto(f"{site.product.url}/chats/{chat}")
        terminal = ShownTerminal.open(shell)
        frame = shell.page.frames[-1]
        ours = _key_lags(shell.page, frame)
        row("Key to screen: OpenCode's web terminal, p50", median(theirs))
        row("  ours, p50", median(ours), min(15, median(theirs) / 2))
        row("  ours, p95", p95(ours))

        (flood := folder / "flood").write_text(LINE * (FLOOD_BYTES // len(LINE)))
        terminal.run("PS1='READY '")
        _measure_flood(site, terminal, flood)
        _measure_interrupts(terminal, frame, flood)
        _measure_deltas(site, shell, terminal, flood)


def _key_lags(page, frame) -> list[float]:
    """At a prompt. The pauses vary, so that keys fall anywhere between two frames."""
    chance = random.Random(1)
    page.keyboard.type("PS1='> '; clear\n")
    page.wait_for_timeout(1000)
    frame.evaluate(TIME_KEYS)
    for _ in range(ROUNDS):
        for letter in string.ascii_uppercase:
            page.keyboard.press(letter)
            time.sleep(chance.uniform(0.1, 0.15))
            wait_until(lambda: frame.evaluate("isDrawn()"), f"the letter {letter}", 10)
        page.keyboard.press("Control+u")
        time.sleep(0.3)
    lags = frame.evaluate("lags.splice(0)")
    assert len(lags) == ROUNDS * 26, len(lags)
    return lags


def _measure_flood(site, terminal, flood: Path) -> None:
    run = site.product.folder / "data" / "run"
    tmux = [each for each in psutil.process_iter(["name", "cwd"]) if each.info["cwd"] == str(run)]
    parts = [*map(psutil.Process, site.product.pids()), *tmux]
    samples, done = [], threading.Event()

    def sample() -> None:
        while not done.wait(0.2):
            samples.append(sum(part.memory_info().rss for part in parts) / 1e6)

    threading.Thread(target=sample).start()
    began, ended = time.monotonic(), flood.with_name("ended")
    terminal.run(f"cat {flood}; touch {ended}")
    while not ended.exists():
        time.sleep(0.1)
    done.set()
    row("100 MB of output takes", time.monotonic() - began, unit="s")
    # By then the scrollback is full.
    row(
        "  growth of Orca and tmux after its first tenth",
        max(samples) - samples[len(samples) // 10],
        5,
        "MB",
    )


def _measure_interrupts(terminal, frame, flood: Path) -> None:
    for _ in range(INTERRUPTS):
        terminal.run(f"cat {flood}")
        time.sleep(1.5)
        terminal.page.keyboard.press("Control+c")
        time.sleep(1.5)
    lags = frame.evaluate("lags")
    assert len(lags) == INTERRUPTS, lags
    row("  Ctrl-C to the prompt on the screen, p50", median(lags))
    row("  the slowest", max(lags), 200)


def _measure_deltas(site, shell, terminal, flood: Path) -> None:
    other = shell.another_tab()
    other.page.goto(f"{site.product.url}/chats/{site.new_chat()}")
    site.converse(other.chat_id, "hello")
    terminal.run(f"while cat {flood}; do :; done")
    for where, tab in (("another chat", other), ("the chat beside it", shell)):
        tab.page.evaluate(WATCH)
        site.post(f"/chats/{tab.chat_id}/messages", text="stream")
        time.sleep(DELTAS * 0.05 + 4)
        lags = tab.page.evaluate("[...lags.values()]")
        assert len(lags) == DELTAS, len(lags)
        row(f"  a delta to the DOM of {where}, p95", p95(lags), 50)
    shell.page.keyboard.press("Control+c")
