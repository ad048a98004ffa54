"""An agent's Markdown as HTML. Its own HTML stays text, and it can make the page load nothing."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import pygments
from django.utils.html import escape, format_html
from django.utils.safestring import SafeString, mark_safe
from django.utils.translation import gettext as _
from markdown_it import MarkdownIt
from markdown_it.common.utils import escapeHtml
from markdown_it.renderer import RendererHTML
from markdown_it.token import Token
from mdit_py_plugins.tasklists import tasklists_plugin
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name
from pygments.util import ClassNotFound

from sessions_app.web.chat.file_links import HAS_A_LINE, FileLinks

LINK_SCHEMES = ("http://", "https://", "mailto:")
LONGEST_HIGHLIGHTED = 50_000  # characters, about a tenth of a second
LONGEST_REMEMBERED = 8000

_parser = MarkdownIt("gfm-like", {"html": False}).use(tasklists_plugin)
# Or "setup.py" and "README.md" would be links to Paraguay and Moldova.
_parser.linkify.set({"fuzzy_link": False, "fuzzy_email": False})  # type: ignore[union-attr]


def render(text: str, links: FileLinks | None = None, *, highlight: bool = True) -> SafeString:
    """Each top-level block becomes exactly one element, which streaming relies on."""
    return SafeString(_parser.render(text, {"highlight": highlight, "links": links}))


_remembered = lru_cache(maxsize=512)(render)


def render_remembering(text: str, links: FileLinks | None = None) -> SafeString:
    """For answers, which are drawn at every visit."""
    return (_remembered if len(text) <= LONGEST_REMEMBERED else render)(text, links)


def settled_part(text: str) -> tuple[int, int]:
    """How many characters, and how many blocks, no further text can change."""
    # A half line may still turn into anything, even into a continuation of the block before it.
    lines = text.split("\n")[:-1]
    tokens: list[Token] = []
    _parser.block.parse("\n".join(lines).replace("\r", " ") + "\n", _parser, {}, tokens)
    starts = [token.map[0] for token in tokens if token.level == 0 and token.map]
    if len(starts) < 2:
        return 0, 0
    return sum(len(line) + 1 for line in lines[: starts[-1]]), len(starts) - 1


@lru_cache(maxsize=128)
def highlighted(code: str, language: str) -> SafeString:
    try:
        lexer = get_lexer_by_name(language, stripnl=False)
    except ClassNotFound:
        return escape(code)
    return mark_safe(pygments.highlight(code, lexer, HtmlFormatter(nowrap=True)))


def _code(self: RendererHTML, tokens: Sequence[Token], at: int, options: Any, env: Any) -> str:
    code, language = tokens[at].content, tokens[at].info.strip().partition(" ")[0]
    colour = env["highlight"] and language and len(code) <= LONGEST_HIGHLIGHTED
    return format_html(
        '<div class="code"><button type="button" class="copy" data-copy>{}</button>'
        '<pre tabindex="0"><code>{}</code></pre></div>',
        _("Copy"),
        highlighted(code, language) if colour else code,
    )


def _anchor(address: str, links: FileLinks | None) -> str:
    # Any other address would run script, or point into Orca itself.
    if address.lower().startswith(LINK_SCHEMES):
        return format_html('<a href="{}" target="_blank" rel="noopener noreferrer">', address)
    return (links and links.for_address(address)) or format_html('<a title="{}">', address)


def _link(self: RendererHTML, tokens: Sequence[Token], at: int, options: Any, env: Any) -> str:
    env["in_link"] = True
    return _anchor(str(tokens[at].attrs["href"]), env["links"])


def _unlink(self: RendererHTML, tokens: Sequence[Token], at: int, options: Any, env: Any) -> str:
    env["in_link"] = False
    return "</a>"


def _text(self: RendererHTML, tokens: Sequence[Token], at: int, options: Any, env: Any) -> str:
    text = tokens[at].content
    if HAS_A_LINE.search(text) and env["links"] and not env.get("in_link"):
        return str(env["links"].in_text(text))
    return escapeHtml(text)


def _span(self: RendererHTML, tokens: Sequence[Token], at: int, options: Any, env: Any) -> str:
    code = f"<code>{escapeHtml(tokens[at].content)}</code>"
    tag = env["links"] and not env.get("in_link") and env["links"].for_code(tokens[at].content)
    return f"{tag}{code}</a>" if tag else code


def _image(self: RendererHTML, tokens: Sequence[Token], at: int, options: Any, env: Any) -> str:
    address, links = str(tokens[at].attrs["src"]), env["links"]
    if source := links and links.picture(address):
        return format_html('<img src="{}" alt="{}" loading="lazy">', source, tokens[at].content)
    label = _("Image: %(name)s") % {"name": tokens[at].content or address}
    return f"{_anchor(address, links)}{escape(label)}</a>"


def _cell(self: RendererHTML, tokens: Sequence[Token], at: int, options: Any, env: Any) -> str:
    # Our Content-Security-Policy allows no style attribute.
    if style := tokens[at].attrs.pop("style", None):
        tokens[at].attrs["class"] = str(style).removeprefix("text-align:")
    return self.renderToken(tokens, at, options, env)


def _task_box(self: RendererHTML, tokens: Sequence[Token], at: int, options: Any, env: Any) -> str:
    """With HTML off, a task list's box is the only inline HTML that there is."""
    done = "checked" in tokens[at].content
    return format_html(
        '<input type="checkbox" class="task-list-item-checkbox" disabled {} aria-label="{}">',
        "checked" if done else "",
        _("done") if done else _("to do"),
    )


for _name, _rule in {
    "html_inline": _task_box,
    "fence": _code,
    "code_block": _code,
    "link_open": _link,
    "link_close": _unlink,
    "text": _text,
    "code_inline": _span,
    "image": _image,
    "th_open": _cell,
    "td_open": _cell,
}.items():
    _parser.add_render_rule(_name, _rule)
