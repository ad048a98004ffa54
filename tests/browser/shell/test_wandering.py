"""A restless user, while several agents are in mid-answer."""

import random
from collections import Counter

from playwright.sync_api import expect

from tests.support.chats import Chat
from tests.support.fresh_load import expect_same_as_fresh_load
from tests.support.model_api.model_script import Pause, Text, steps
from tests.support.product import wait_until
from tests.support.races import record_writes

MOVES = 200
ODDS = {"click": 8, "burst": 3, "palette": 2, "back": 3, "forward": 2, "drop": 2, "reload": 1}
KEEP_SOCKET = """window.WebSocket = class extends WebSocket {
  constructor(address) { super(address); window.latestSocket = this; }
}"""


class Wanderer:
    """It clicks without waiting for the last move to end."""

    def __init__(self, shell, chats, dice):
        self.shell, self.page, self.chats, self.dice = shell, shell.page, chats, dice

    def click(self):
        self.page.locator(f"#chat-{self.dice.choice(self.chats).id}").dispatch_event("click")

    def burst(self):
        ids = [f"chat-{chat.id}" for chat in self.dice.choices(self.chats, k=3)]
        self.page.evaluate("ids => ids.forEach((id) => document.getElementById(id).click())", ids)

    def palette(self):
        self.page.keyboard.press("Control+k")
        self.page.locator("#palette input").fill(self.dice.choice(self.chats).title)
        self.page.keyboard.press("Enter")
        expect(self.page.locator("#palette")).to_be_hidden()

    def back(self):
        self._traverse("back", "canGoBack")

    def forward(self):
        self._traverse("forward", "canGoForward")

    def _traverse(self, way, possible):
        self.shell.settled()  # or Playwright takes the end of that move for the end of this one
        if self.page.evaluate(f"navigation.{possible}"):
            getattr(self.page, f"go_{way}")()

    def drop(self):
        self.page.evaluate("latestSocket.close()")

    def reload(self):
        self.shell.settled()
        self.page.reload()


def test_wandering_sends_nothing_cancels_nothing_and_ends_as_a_fresh_load(site, open_shell):
    chats = [Chat(site, title) for title in ("Apple", "Birch", "Cedar")]
    # Each move lets every answer advance by a word, so all stream however slow the machine is.
    pauses = [Pause() for _ in range(MOVES)]
    words = [f"w{number}" + (" " if number % 9 else "\n\n") for number in range(MOVES)]
    for chat in chats:
        chunks = [each for pair in zip(pauses, words, strict=True) for each in pair]
        site.parts[f"Tell of {chat.title}"] = steps(Text(f"{chat.title} ", *chunks))
        site.post(f"{chat.path}/messages", text=f"Tell of {chat.title}")
    wait_until(lambda: len(site.model.requests) == len(chats), "every turn to begin")

    shell = open_shell(chats[0].id, lambda page: page.add_init_script(KEEP_SOCKET))
    writes = record_writes(shell.page)
    for chat in chats:
        chat.visit(shell)
        shell.composer.fill(f"Unsent, for {chat.title}")
    dice = random.Random(4)
    wanderer = Wanderer(shell, chats, dice)
    for pause, move in zip(pauses, dice.choices([*ODDS], [*ODDS.values()], k=MOVES), strict=True):
        getattr(wanderer, move)()
        pause.release()

    shell.settled()
    for chat in chats:
        chat.wait_until_quiet()
    expect_same_as_fresh_load(shell)
    for chat in chats:
        chat.visit(shell)
        whole = f"{chat.title} {''.join(words)}"
        expect(shell.log.locator(".answer")).to_have_text([whole], use_inner_text=True)
        expect(shell.composer).to_have_value(f"Unsent, for {chat.title}")
        assert [item["state"] for item in chat.items() if item["kind"] == "turn"] == ["done"]
    assert writes == []
    assert Counter(tuple(request.user_texts) for request in site.model.requests) == {
        (f"Tell of {chat.title}",): 1 for chat in chats
    }
