import re
from html.parser import HTMLParser

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sessions_app.web.chat import markdown
from sessions_app.web.live.text import LiveText

VOID = {"br", "hr", "input"}


class Outline(HTMLParser):
    """Each top-level element as a list of its tags and text, and every attribute met."""

    def __init__(self, html):
        super().__init__()
        self.blocks, self.attributes, self._depth = [], [], 0
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        if not self._depth:
            self.blocks.append([])
        self.blocks[-1].append(tag)
        self.attributes += attrs
        self._depth += tag not in VOID

    def handle_endtag(self, tag):
        self._depth -= tag not in VOID

    def handle_data(self, data):
        if self._depth:
            self.blocks[-1].append(data)


@pytest.mark.parametrize(
    "text",
    [
        "<script>alert(1)</script>",
        '<img src=x onerror=alert(1)> <b hx-get="/logout">',
        "[a](javascript:alert(1)) [b](JaVaScRiPt:alert(1)) <javascript:alert(1)>",
        "[a](data:text/html,x) [two](/chats/1) [c](//example.com)",
        "![tracker](https://example.com/pixel.png) ![inline](data:image/png;base64,AAAA)",
        '```"><script>\n</code><script>alert(1)</script>\n```',
        '[a](https://example.com/"onmouseover="alert(1))',
        "- [ ] <input autofocus onfocus=alert(1)>",
        "| a |\n| :-: |\n| <b style=x> |",
    ],
)
def test_an_agents_text_can_neither_run_nor_load_anything(text):
    outline = Outline(markdown.render(text))
    assert not {"script", "img", "b"} & {part for block in outline.blocks for part in block}
    for name, value in outline.attributes:
        assert not name.startswith(("on", "hx-", "style", "src"))
        assert name != "href" or value.startswith("https://example.com")


def test_tables_task_lists_and_code_are_drawn():
    html = markdown.render("| a |\n| --: |\n| 1 |\n\n- [x] done\n\n```python\nreturn 1\n```")
    assert '<td class="right">1</td>' in html
    assert re.search('<input[^>]*checked[^>]*aria-label="done"', html)
    assert '<span class="k">return</span>' in html


def test_a_file_name_is_not_taken_for_a_web_address():
    html = markdown.render("See setup.py and https://example.com/a")
    assert Outline(html).attributes[0] == ("href", "https://example.com/a")


PIECES = [
    "word",
    " ",
    "\n",
    "\n\n",
    "- ",
    "1. ",
    "2",
    "> ",
    "# ",
    "```\n",
    "    ",
    "---",
    "| a | b |\n",
    "| - | - |\n",
    "\r\n",
]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=25), st.randoms())
def test_a_page_fed_in_any_order_shows_what_the_whole_text_would(pieces, random):
    deltas = [(len("".join(pieces[:at])), piece) for at, piece in enumerate(pieces)]
    if random.random() < 0.5:
        deltas = random.sample(deltas * 2, len(deltas) * 2)
    live, page = LiveText(), []
    live.drawn_whole(seq=1)
    for offset, piece in deltas:
        live.merge(offset, piece)
        if live.behind:
            update = live.advance()
            page[update["keep"] :] = Outline(update["html"]).blocks
    assert page == Outline(markdown.render("".join(pieces))).blocks


def test_finished_blocks_are_not_sent_again():
    live = LiveText()
    live.drawn_whole(seq=1)
    live.merge(0, "First.\n\nSecond.\n\nThi")
    live.advance()
    live.merge(len(live.text), "rd.")
    update = live.advance()
    assert (update["keep"], update["html"]) == (1, "<p>Second.</p>\n<p>Third.</p>\n")
