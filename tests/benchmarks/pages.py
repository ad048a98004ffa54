"""Moving between chats, long chats, and a sidebar over many."""

import time
from pathlib import Path
from statistics import median

from tests.benchmarks.chatting import CODE, PARAGRAPH
from tests.benchmarks.product_in_browser import product_in_browser
from tests.benchmarks.rows import row
from tests.benchmarks.seeding import add_answers, copy_chat

RUNS = 15

# From the click until the new view is in the page, laid out and scrolled.
MOVE = """(chat) => {
  const link = document.getElementById(`chat-${chat}`);
  const { promise, resolve } = Promise.withResolvers();
  const began = performance.now();
  const observer = new MutationObserver(() => {
    if (document.querySelector("#view").dataset.chat !== chat) return;
    observer.disconnect();
    document.body.offsetHeight;
    resolve(performance.now() - began);
  });
  observer.observe(document.querySelector("main"), { childList: true });
  link.click();
  return promise;
}"""


def measure(folder: Path) -> None:
    with product_in_browser(folder) as (site, shell):
        ordinary = [site.new_chat("One"), site.new_chat("Other")]
        for chat in ordinary:
            for turn in range(10):
                site.converse(chat, f"{PARAGRAPH} {turn}")
        long = {count: site.new_chat(f"{count} items") for count in (10_000, 100_000)}
        for count, chat in long.items():
            texts = (f"{n}. {PARAGRAPH}{CODE * (n % 4 == 0)}" for n in range(count))
            add_answers(site.product, chat, texts, indexed=True)
        shell.page.reload()

        def move_to(chat: str) -> float:
            time.sleep(0.4)
            return shell.page.evaluate(MOVE, chat)

        row("Switch chats of 10 turns", median(move_to(chat) for chat in ordinary * RUNS), 70)
        times = [[move_to(chat) for chat in long.values()] for _ in range(RUNS)]
        shorter, longer = map(median, zip(*times, strict=True))
        row("Open a chat of 10,000 items", shorter, 120)
        row("  of 100,000", longer, shorter * 1.2)
        row("  of 10,000 for the first time, run once", times[0][0])

        copy_chat(site.product, site.new_chat("One of many"), 2000)

        def load() -> float:
            time.sleep(0.4)
            shell.page.goto(site.product.url)
            assert shell.sidebar.locator("a.chat").count() >= 100
            return shell.page.evaluate("performance.getEntriesByType('navigation')[0].responseEnd")

        row(
            "The first page over 2,000 chats, until its last byte",
            median(load() for _ in range(RUNS)),
            150,
        )
