import itertools
import math
import re
from collections import OrderedDict
from html.parser import HTMLParser

import pytest
from django.utils import translation
from django.utils.html import strip_tags
from markdown_it.token import Token

from sessions_app.web.chat import highlighting, markdown, remembered
from sessions_app.web.chat.file_links import FileLinks
from tests.support.hard_texts import HARD, LONG_BLOCKS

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
        "\\(<img src=x>\\) $$<script>$$\n\n```mermaid\n</code><img src=x>\n```",
        "> " * 50 + "<img src=x>",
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
    html = markdown.render("See setup.py, a@b.com, https://a.com/a, _https://b.com_ mailto:a@c.com")
    assert re.findall('href="(.*?)"', html) == [
        "https://a.com/a",
        "https://b.com",
        "mailto:a@c.com",
    ]


def test_the_code_of_a_text_is_never_changed_by_its_colours():
    code = "$ make\n\ufeffno line break follows\n"
    for language in ("console", "python", "robotframework", "no-such-language"):
        html = markdown.render(f"```{language}\n\ufeff{code}```")
        assert strip_tags(html) == f"Copy\ufeff{code}"


def test_code_that_would_stall_its_lexer_has_no_colours():
    for language, code in [("c", "int" + "\n" * 200), ("antlr-java", "/* a */"), ("c", "1" * 1001)]:
        assert "<span" not in markdown.render(f"```{language}\n{code}\n```")
    assert "<span" in markdown.render("```c\nint\n\n```")


@pytest.fixture
def drawings(monkeypatch):
    """The texts that are drawn, with nothing remembered at first."""
    texts, render = [], markdown.render
    monkeypatch.setattr(markdown, "render", lambda *args: texts.append(args[0]) or render(*args))
    monkeypatch.setattr(remembered, "_drawn", OrderedDict())
    monkeypatch.setattr(remembered, "_bytes", 0)
    return texts


def test_long_answers_are_drawn_once_for_each_language(drawings):
    answers = [f"Answer {number}. " + "Word. " * 3400 for number in range(15)]
    for language in ("en", "en", "de", "de", "en"):
        with translation.override(language):
            assert all(text[:9] in remembered.render(text, FileLinks("/a")) for text in answers)
    assert drawings == answers * 2


def test_what_was_shown_longest_ago_is_forgotten_first(drawings, monkeypatch):
    monkeypatch.setattr(remembered, "MOST_BYTES", 50_000)
    for letter in "abacab":
        remembered.render(letter * 10_000)
    assert [text[0] for text in drawings] == list("abcb")


@pytest.mark.parametrize("kind", HARD)
def test_the_work_of_any_text_is_bounded(kind, monkeypatch):
    """At a fiftieth of the allowance, and by the count of steps alone."""
    monkeypatch.setattr(markdown, "STEPS", 2000)
    monkeypatch.setattr(markdown, "SECONDS", math.inf)
    monkeypatch.setattr(highlighting, "SECONDS", 0)
    made, make = itertools.count(1), Token.__init__
    monkeypatch.setattr(Token, "__init__", lambda *args: next(made) and make(*args))
    blocks, _end = markdown.draw(HARD[kind](200_000), FileLinks("/a"))
    html = "".join(block.html for block in blocks)
    assert next(made) < 6000
    assert html.count("<") < 4000
    assert len(html) < 400_000


@pytest.mark.parametrize(
    "costly", ["[" * 300_000, "- a\n" * 60_000, "*a* " * 40_000, "- " * 30 + "deep"], ids=len
)
def test_what_is_too_much_to_format_is_all_shown_plain(costly, monkeypatch):
    monkeypatch.setattr(markdown, "STEPS", 2000)
    formatted, note, rest = markdown.render(f"# Top\r\n\r\n{costly}\n\nEnd <b>").partition(
        "The rest is shown as plain text, because it is too much to format."
    )
    assert note
    assert formatted.startswith("<h1>Top</h1>")
    assert re.sub("<.*?>", "", rest) == f"{costly}\n\nEnd &lt;b&gt;"


def test_the_clock_ends_colouring_and_then_formatting(monkeypatch):
    text = "```python\nreturn 1\n```"
    monkeypatch.setattr(highlighting, "SECONDS", -1)
    assert "<code>return 1\n</code>" in markdown.render(text)
    monkeypatch.setattr(markdown, "SECONDS", -1)
    assert markdown.render(text) == markdown.plain(text)


def test_a_table_or_a_list_of_a_hundred_kilobytes_is_within_the_allowance(monkeypatch):
    monkeypatch.setattr(markdown, "SECONDS", math.inf)
    for kind in ("table", "list"):
        text = LONG_BLOCKS[kind](100_000)
        assert markdown.draw(text)[1] == len(text)
