"""From Enter to the model, and from the model to the page. The floor is the agent on a pipe."""

import re
import time
from contextlib import closing, contextmanager
from pathlib import Path
from statistics import median

from sessions_app.providers.claude import CLAUDE
from sessions_app.providers.contract import Launch
from sessions_app.providers.events import Ready, TextDelta, TurnEnded
from tests.benchmarks.product_in_browser import NOW, product_in_browser, real_settings
from tests.benchmarks.rows import p95, row
from tests.providers.harness import RunningAgent
from tests.support.model_api.model_script import Text
from tests.support.providers.agents import CLAUDE_PROGRAM

TURNS, WARM_UP, NEW_CHATS, DELTAS = 21, 3, 7, 200
STAMP = r"t(\d+\.\d)t"
PARAGRAPH = "A line of an answer, with **some** `marks` in it. " * 8 + "\n\n"
CODE = "```python\n" + "def add(a, b):\n    return a + b\n" * 8 + "```\n\n"
LONG_ANSWER = ((PARAGRAPH * 2 + CODE) * 100)[:100_000].rpartition("```\n\n")[0] + "```\n\n"

WATCH = f"""() => {{
  window.lags = new Map();
  addEventListener("keydown", (event) => {{
    if (event.key === "Enter") window.entered = performance.timeOrigin + event.timeStamp;
  }}, true);
  new MutationObserver((changes) => {{
    const now = {NOW};
    for (const change of changes) {{
      for (const node of change.type === "childList" ? change.addedNodes : [change.target]) {{
        for (const [, at] of node.textContent.matchAll(/{STAMP}/g)) {{
          if (!lags.has(at)) lags.set(at, now - Number(at));
        }}
      }}
    }}
  }}).observe(document.body, {{ subtree: true, childList: true, characterData: true }});
}}"""


class Stamped(Text):
    """Each delta says when it left the model. They come 20 a second."""

    def __init__(self, opening: str = "") -> None:
        self._opening = opening
        self.delay = 0

    @property
    def chunks(self):
        yield from (self._opening[at : at + 2000] for at in range(0, len(self._opening), 2000))
        time.sleep(1.5 if self._opening else 0)
        for number in range(DELTAS):
            yield f"t{time.time() * 1000:.1f}t" + (" " if number % 20 < 19 else "\n\n")
            time.sleep(0.05)


class Script:
    def __init__(self) -> None:
        self.asked_at: dict[str, float] = {}

    def __call__(self, request):
        prompt = request.last_user_text
        self.asked_at[prompt] = time.time() * 1000
        if prompt.startswith("stream"):
            return [Stamped(LONG_ANSWER if "long" in prompt else "")]
        return Text(f"Done: {prompt}.")


def measure(folder: Path) -> None:
    with product_in_browser(folder) as (site, shell):
        script = site.model.script = Script()
        floor, floor_lags = _floor(folder, site, script)
        firsts = [_first_turn(folder, site, script) for _ in range(NEW_CHATS)]
        page = shell.page

        def enter(prompt: str, *, typing: float = 0) -> float:
            if typing:
                shell.composer.press_sequentially(prompt, delay=typing * 1000 / len(prompt))
            else:
                shell.composer.fill(prompt)
                page.wait_for_timeout(300)
            shell.composer.press("Enter")
            # Not a wait of Playwright's, whose polling would take the cores just now.
            time.sleep(1)
            shell.wait_for_answer(prompt)
            return script.asked_at[prompt] - page.evaluate("entered")

        def lags(prompt: str) -> list[float]:
            page.evaluate("lags.clear()")
            shell.send(prompt)
            time.sleep(DELTAS * 0.05 + 2)
            shell.wait_for_status("idle")
            found = page.evaluate("[...lags.values()]")
            assert len(found) == DELTAS, len(found)
            return found

        page.goto(f"{site.product.url}/chats/{site.new_chat()}")
        page.evaluate(WATCH)
        warm = [enter(f"turn {n}") for n in range(WARM_UP + TURNS)][WARM_UP:]
        row("Enter to the model's request: the floor", floor)
        row("  in a warm chat", median(warm), floor + 50)
        short, long = lags("stream"), lags("stream after a long answer")

        fresh, worktree = [], site.get(f"/chats/{shell.chat_id}")["worktree"]
        for number in range(NEW_CHATS):
            page.goto(f"{site.product.url}/?worktree={worktree}")
            page.evaluate(WATCH)
            page.get_by_text("is installed and signed in").wait_for()
            fresh.append(enter(f"a new chat, number {number}", typing=2))
        row("  in a new chat, typed for 2 s", median(fresh), 100)
        row("  the floor of that: an agent's first turn", median(firsts))
        row("Delta to DOM: the floor, p50", median(floor_lags))
        for what, found in (("", short), (" after 100 KB", long)):
            row(f"  p50{what}", median(found), 25)
            row(f"  p95{what}", p95(found), 50)


@contextmanager
def _bare_agent(folder: Path, site):
    launch = Launch(CLAUDE_PROGRAM, site.repository, real_settings(folder, site.model), "ask")
    with closing(RunningAgent(CLAUDE.adapter(launch), launch)) as agent:
        agent.next(Ready)
        yield agent


def _time_turn(agent: RunningAgent, script: Script, prompt: str, after: float) -> float:
    time.sleep(after)
    sent_at = time.time() * 1000
    agent.run_turn(prompt)
    return script.asked_at[prompt] - sent_at


def _first_turn(folder: Path, site, script: Script) -> float:
    with _bare_agent(folder, site) as agent:
        return _time_turn(agent, script, "first", after=1.5)


def _floor(folder: Path, site, script: Script) -> tuple[float, list[float]]:
    with _bare_agent(folder, site) as agent:
        times = [_time_turn(agent, script, f"floor {n}", after=0.3) for n in range(WARM_UP + TURNS)]
        lags = []
        agent.send("stream")
        while isinstance(event := agent.next((TextDelta, TurnEnded)), TextDelta):
            lags += [time.time() * 1000 - float(at) for at in re.findall(STAMP, event.text)]
    return median(times[WARM_UP:]), lags
