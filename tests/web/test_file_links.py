"""What in an answer or a tool's row is a link to a file, and what is not."""

import html
import re

import pytest

from sessions_app.templatetags.shell import ansi, markdown, subject_links
from sessions_app.web.chat.file_links import FileLinks
from sessions_app.web.chat.markdown import render

ROOT = "/srv/my shop"


def links_in(drawn):
    found = re.findall(r'data-path="(.*?)"(?: data-line="(\d+)")?>', drawn)
    return [html.unescape(f"{path}:{line}" if line else path) for path, line in found]


@pytest.mark.parametrize(
    ("text", "link"),
    [
        ("See src/cart.py:12.", "src/cart.py:12"),
        ("(cart.py:12:5)", "cart.py:12"),
        ("[./src/größe.ts:10-20]", "src/größe.ts:10"),
        ("src/a.css#L10-L12", "src/a.css:10"),
        ("src/a.ts(3,4): error", "src/a.ts:3"),
        ('File "tests/a.py", line 7, in x', "tests/a.py:7"),
        ("`Makefile:3`", "Makefile:3"),
        ("`src/Summary.tsx`", "src/Summary.tsx"),
        ("`app/(shop)/[id]/page.tsx:4`", "app/(shop)/[id]/page.tsx:4"),
        (f"`{ROOT}/src/a.odd:4`", "src/a.odd:4"),
        ("[`src/a.py:1`](src/a.py#L2)", "src/a.py:2"),
        ("[a.py:1](a.py:2)", "a.py:2"),
        (f"[there](<{ROOT}/docs/a b.md:3>)", "docs/a b.md:3"),
        ("[the guide](docs/using.md#keys)", "docs/using.md"),
        ("[x](a%22%3E%3Cb.py)", 'a"><b.py'),
        ("![shot](shots/a.png)", "shots/a.png"),
    ],
)
def test_a_path_is_a_link_for_operators_only(text, link):
    assert links_in(markdown(text, ROOT)) == [link]
    assert links_in(markdown(text)) == []


@pytest.mark.parametrize(
    "text",
    [
        "At 12:30, on localhost:8000, example.com:443, 10.0.0.1:80 and v1.2:3, a ratio of 1/2:3.",
        "https://example.com/a.py:3 and `https://example.com/a.py` and <http://a.sh:80/b>",
        "`res.json` `console.log` `and/or` `text/html` `src/*.py` `cat src/a.py` `node:20` Node.js",
        f"/etc/a.conf:3 `../a.py:1` `~/a.py:1` `{ROOT}-2/a.py:1` `.git/a.txt:1` `a/../../b.py:2`",
        "[a](#top) [b](/admin) [c](tel:123) [d](//example.com/a.js) [e](vscode://file/a.py:1)",
        "```\nsrc/a.py:1\n```",
    ],
)
def test_what_is_no_file_of_the_worktree_is_drawn_as_before(text):
    assert markdown(text, ROOT) == markdown(text)


def test_a_tools_row_links_its_file_and_the_places_in_its_output():
    edit = {"tool": "edit", "subject": "a <b>.py", "diff": "@@ -7,2 +7,2 @@\n same\n-old\n+new\n"}
    assert links_in(subject_links(edit, ROOT)) == ["a <b>.py:8"]
    assert "<b>" not in subject_links(edit, ROOT)
    assert links_in(subject_links(edit | {"subject": "a.py, /b.py, c.py"}, ROOT)) == [
        "a.py",
        "c.py",
    ]
    assert subject_links(edit, "") == ""
    assert links_in(subject_links({"tool": "read", "subject": "/etc/hosts"}, ROOT)) == []
    assert links_in(subject_links({"tool": "command", "subject": "bin/a.sh"}, ROOT)) == []
    output = ansi("<i> \x1b[31mtests/a.py:9\x1b[0m: failed\nb.py:1:x = 1", ROOT)
    assert links_in(output) == ["tests/a.py:9", "b.py:1"]
    assert "<i>" not in output


def test_a_markdown_file_links_from_its_own_folder_and_loads_only_its_own_pictures():
    text = (
        "[a](../LICENSE) [b](/src) ![c](c%20d.png) ![e](https://a.example/e.png) ![f](../../f.png)"
    )
    drawn = render(text, FileLinks(ROOT, "docs", "/pictures"))
    assert links_in(drawn) == ["LICENSE", "src"]
    assert re.findall('src="(/.*?)"', drawn) == ["/pictures?path=docs/c%20d.png"]
    assert drawn.count("<img") == 1
