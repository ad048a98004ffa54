"""The manual's links lead somewhere, and the README leads to every page."""

import re

from markdown_it import MarkdownIt

from tests.support.manual import DOCS

README = DOCS.parent / "README.md"
PAGES = {
    page: MarkdownIt().enable("table").parse(page.read_text())
    for page in [*DOCS.parent.glob("*.md"), *DOCS.glob("*.md")]
}


def links_of(page):
    """Each one's file and anchor, but not those to other sites."""
    inline = [child for token in PAGES[page] for child in token.children or []]
    for target in (token.attrs.get("href") or token.attrs.get("src") for token in inline):
        if target and "://" not in target:
            name, _, anchor = target.partition("#")
            yield ((page.parent / name).resolve() if name else page), anchor


def anchors_of(page):
    """As GitHub makes them."""
    tokens = PAGES[page]
    headings = [tokens[n + 1].content for n, t in enumerate(tokens) if t.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_and_anchor_exists():
    broken = [
        f"{page.name}: {file.name}#{anchor}"
        for page in PAGES
        for file, anchor in links_of(page)
        if not file.exists() or (anchor and anchor not in anchors_of(file))
    ]
    assert broken == []


def test_the_readme_links_to_every_page():
    assert set(DOCS.glob("*.md")) <= {file for file, _ in links_of(README)}
