import json
import math
from uuid import uuid4

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sessions_app.web.chat import markdown
from sessions_app.web.live import text as live_text
from sessions_app.web.live.frames import Framer
from sessions_app.web.live.text import LiveText
from tests.support.hard_texts import LONG_BLOCKS
from tests.web.test_markdown import Outline

PIECES = [
    *("word", " ", "2", "*", "😀", "שלום", "\n", "\n\n", "\r\n", "    ", "---"),
    *("- ", "1. ", "> ", "# ", "```\n", "```py\n", "| a | b |\n", "| - | - |\n", "| - | -"),
    *("\n$$\n", "\\(", "\\)"),
]


@pytest.fixture(autouse=True)
def no_clock(monkeypatch):
    monkeypatch.setattr(markdown, "SECONDS", math.inf)
    monkeypatch.setattr(live_text, "RESTS", 0)


class Reader:
    """Does with updates what transcript.js does."""

    def __init__(self):
        self.live, self.updates = LiveText(), []
        self.live.drawn_whole(seq=1)

    def hear(self, piece, offset=None, now=1e9):
        self.live.merge(len(self.live.text) if offset is None else offset, piece)
        if self.live.due_at <= now and (update := self.live.advance(now)):
            self.updates.append(update)

    @property
    def blocks(self):
        blocks, units = [], b""
        for update, following in zip(self.updates, [*self.updates[1:], None], strict=True):
            assert len(units) >= 2 * update["same"]
            units = units[: 2 * update["same"]] + update["html"].encode("utf-16-le")
            if not following or following["keep"] != update["keep"]:
                blocks[update["keep"] :] = Outline(units.decode("utf-16-le")).blocks
        return blocks


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=25), st.randoms())
def test_a_page_fed_in_any_order_shows_what_the_whole_text_would(pieces, random):
    deltas = [(piece, len("".join(pieces[:at]))) for at, piece in enumerate(pieces)]
    if random.random() < 0.5:
        deltas = random.sample(deltas * 2, len(deltas) * 2)
    reader = Reader()
    for delta in deltas:
        reader.hear(*delta)
    assert reader.blocks == Outline(markdown.render("".join(pieces))).blocks


def test_only_what_is_new_is_sent():
    reader = Reader()
    for piece in ("First.\n\nSecond.\n\nThi", "rd 😀", " and more."):
        reader.hear(piece)
    assert reader.updates[1:] == [
        {"seq": 1, "keep": 1, "same": 0, "html": "<p>Second.</p><p>Third 😀</p>"},
        {"seq": 1, "keep": 1, "same": 25, "html": " and more.</p>"},
    ]


@pytest.mark.parametrize("kind", LONG_BLOCKS)
async def test_a_long_block_costs_at_most_ten_times_its_size(kind, monkeypatch):
    """At a tenth of the length that is paced, and a word at a time, fifty times a second."""
    monkeypatch.setattr(live_text, "LONG_BLOCK", live_text.LONG_BLOCK // 10)
    text, reader, sent = LONG_BLOCKS[kind](6000), Reader(), []
    for at in range(0, len(text), 6):
        reader.hear(text[at : at + 6], now=at / 300)
    reader.hear("")

    async def send(piece):
        sent.append(piece)

    framer, position = Framer(send), {"type": "chat", "watch": str(uuid4()), "revision": 100}
    for update in reader.updates:
        await framer.send(position | {"texts": [update]})
    await framer.send(position | {"blocks": {1: markdown.render(text)}})
    assert reader.blocks == Outline(markdown.draw(text, None, 0)[0][0].html).blocks
    assert len("".join(sent).encode()) <= 10 * len(text)


def test_the_last_words_of_a_long_block_wait_only_a_moment():
    reader = Reader()
    reader.hear("word " * 1000, now=10)
    reader.hear("end", now=10.1)
    assert (len(reader.updates), reader.live.due_at) == (1, 10.25)


def test_a_block_whose_beginning_keeps_changing_is_not_sent_again_and_again():
    reader = Reader()
    reader.hear("word " * 1000)
    for number in range(1, 41):  # a line of one "=" makes all before it a heading
        reader.hear("\n=" if number % 2 else " more", now=number * 1e9)
    assert len(json.dumps(reader.updates)) < 4 * len(reader.live.text)


def test_a_text_that_is_too_much_to_format_goes_on_as_plain_text(monkeypatch):
    monkeypatch.setattr(markdown, "STEPS", 200)
    reader = Reader()
    for number, piece in enumerate(["# Top\n\n", "[" * 5000, "\n\n# Not a heading\n\n", "End"], 1):
        reader.hear(piece, now=number)
    assert reader.blocks == Outline(markdown.render(reader.live.text)).blocks
    assert reader.updates[-1]["html"].startswith("End<")
