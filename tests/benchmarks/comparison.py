"""Orca beside OpenCode's web page: one browser, one model and one script, and one at a time."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from statistics import median
from tempfile import mkdtemp

import psutil

from tests.benchmarks.chatting import DELTAS, PARAGRAPH, TURNS, WARM_UP, WATCH, Script
from tests.benchmarks.product_in_browser import NOW
from tests.benchmarks.rivals import OpenCode, Orca
from tests.benchmarks.rows import p95, row
from tests.support.browser import chromium
from tests.support.model_api.scripted_model import ScriptedModel
from tests.support.product import wait_until

PRESS = 80  # ms, as in a click by hand
STARTS, CHATS, SWITCHES = 5, 20, 20
SETTLING, STAY = 10, 1.5  # seconds: before memory is read, and in each chat that is clicked through
WITH_AN_AGENT = "Memory after those turns"  # no target, since Claude Code's own is not ours to cut
FIELD = "#composer textarea, [role=textbox][aria-label=Prompt]"

# The field may come with the HTML, and is of no use until the page's scripts have run.
NOTE_WHEN_USABLE = f"""addEventListener("DOMContentLoaded", function look() {{
  if (document.querySelector("{FIELD}")?.checkVisibility()) window.usableAt = {NOW};
  else requestAnimationFrame(look);
}})"""

# From the start of a press on a chat's link until these words are laid out. A real pointer would
# meet Close on OpenCode's narrow tabs.
SWITCH = """([chat, words, press]) => new Promise(async (resolve, reject) => {
  const link = document.querySelector(`a[href$="${chat}"]`);
  const began = performance.now();
  const observer = new MutationObserver(() => {
    const main = document.querySelector("main");
    if (!main?.textContent.includes(words) || !main.innerText.includes(words)) return;
    observer.disconnect();
    resolve(performance.now() - began);
  });
  const anyChange = { subtree: true, childList: true, attributes: true, characterData: true };
  observer.observe(document.body, anyChange);
  setTimeout(() => reject(new Error(`“${words}” never came.`)), 30_000);
  for (const type of ["pointerdown", "mousedown", "pointerup", "mouseup", "click"]) {
    if (press && type === "pointerup") await new Promise((done) => setTimeout(done, press));
    const how = { pointerType: "mouse", detail: 1, bubbles: true, cancelable: true };
    link.dispatchEvent(new PointerEvent(type, how));
  }
})"""

Figures = Iterator[tuple[str, float, str]]  # what, how much, and in which unit


def measure(folder: Path) -> None:
    with ScriptedModel(Script()) as model, chromium() as browser:

        @contextmanager
        def first_start(kind):
            screen = {"viewport": {"width": 1440, "height": 900}, "reduced_motion": "reduce"}
            with closing(browser.new_context(**screen)) as profile:
                profile.add_init_script(NOTE_WHEN_USABLE)
                profile.set_default_timeout(90_000)
                rival = kind(Path(mkdtemp(dir=folder)), model, profile.new_page())
                began = time.time() * 1000
                with rival:
                    yield rival, _usable_at(rival.page) - began

        # In turns, so that both meet the same noise. The first pair warms the disk's cache.
        starts = {OpenCode: [], Orca: []}
        for kind in [*starts] * (STARTS + 1):
            with first_start(kind) as (_rival, took):
                starts[kind].append(took)
        _compare("A first start to a usable page", *(median(each[1:]) for each in starts.values()))

        figures = []
        for kind in starts:
            with first_start(kind) as (rival, _took):
                figures.append([*_chatting(rival, model.script), *_switching(rival)])
        for (what, theirs, unit), (_what, ours, _unit) in zip(*figures, strict=True):
            _compare(what, theirs, ours, unit)


def _compare(what: str, theirs: float, ours: float, unit: str = "ms") -> None:
    row(f"{what}: OpenCode", theirs, unit=unit)
    row("  Orca", ours, None if what == WITH_AN_AGENT else theirs, unit)


def _chatting(rival, script: Script) -> Figures:
    page = rival.page
    _open(rival, rival.new_chat("Chatting"))
    yield "Memory with one empty chat open", _megabytes(rival), "MB"

    def enter(prompt: str, wait: float) -> float:
        page.locator(FIELD).fill(prompt)
        page.wait_for_timeout(300)
        page.keyboard.press("Enter")
        time.sleep(wait)  # not a wait of Playwright's, whose polling would take the cores just now
        asked_at = wait_until(lambda: script.asked_at.pop(prompt, None), "the model's request")
        page.get_by_role("button", name="Stop", exact=True).wait_for(state="hidden")
        return asked_at - page.evaluate("entered")

    page.evaluate(WATCH)
    sends = [enter(f"turn {number}", 1) for number in range(WARM_UP + TURNS)]
    yield "Enter to the model's request", median(sends[WARM_UP:]), "ms"
    enter("stream", DELTAS * 0.05 + 3)
    lags = page.evaluate("[...lags.values()]")
    assert len(lags) == DELTAS, len(lags)
    yield "A delta to the DOM, p50", median(lags), "ms"
    yield "A delta to the DOM, p95", p95(lags), "ms"
    yield WITH_AN_AGENT, _megabytes(rival), "MB"


def _switching(rival) -> Figures:
    """After a restart, as on the next morning. The first two chats have ten turns."""
    page, last_words = rival.page, {}
    for number in range(CHATS):
        chat = rival.new_chat(f"Chat {number}")
        for turn in range(10 if number < 2 else 1):
            rival.converse(chat, f"{PARAGRAPH}End of {number}/{turn}")
        last_words[chat] = f"End of {number}/{turn}."  # only an answer has the full stop
        _open(rival, chat)  # OpenCode lists only those that have been opened
    page.goto("about:blank")
    rival.stop()
    rival.start()
    _usable_at(page)
    time.sleep(SETTLING)

    def switch(chat: str, stay: float, press: int = 0) -> float:
        took = page.evaluate(SWITCH, [chat, last_words[chat], press])
        time.sleep(stay)
        return took

    yield "Switch to a chat not yet seen", median(switch(chat, STAY) for chat in last_words), "ms"
    yield f"Agents running after those {CHATS} clicks", len(rival.agents()), ""
    yield "Memory then", _megabytes(rival), "MB"
    pair = [*last_words][:2]
    yield "Switch between two chats", median(switch(chat, 0.5) for chat in pair * SWITCHES), "ms"
    by_hand = median(switch(chat, 0.5, PRESS) for chat in pair * SWITCHES)
    yield f"The same, with the button held for {PRESS} ms", by_hand, "ms"


def _usable_at(page) -> float:
    page.locator(FIELD).wait_for()
    page.wait_for_load_state("domcontentloaded")
    page.evaluate("new Promise(requestAnimationFrame)")
    return page.evaluate("usableAt")


def _open(rival, chat: str) -> None:
    rival.page.goto(rival.url_of(chat))
    rival.page.locator(f"a[href$='{chat}']").first.wait_for()
    _usable_at(rival.page)


def _megabytes(rival) -> float:
    """The PSS of the server and of all that it has started, agents included."""
    time.sleep(SETTLING)
    server = psutil.Process(rival.process.pid)
    everyone = [server, *server.children(recursive=True)]
    return sum(each.memory_full_info().pss for each in everyone) / 2**20
