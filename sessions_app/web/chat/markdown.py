"""An agent's Markdown as HTML. Its own HTML stays text, and it can make the page load nothing."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from django.utils.html import escape, format_html
from django.utils.safestring import SafeString
from django.utils.translation import gettext as _
from markdown_it import MarkdownIt
from markdown_it.common.utils import escapeHtml
from markdown_it.renderer import RendererHTML
from markdown_it.rules_core import StateCore
from markdown_it.token import Token
from mdit_py_plugins.tasklists import tasklists_plugin

from sessions_app.web.chat import bidi, cjk
from sessions_app.web.chat.addresses import Addresses
from sessions_app.web.chat.allowance import Allowance, Spent, metered, steps_to_lay_out
from sessions_app.web.chat.file_links import HAS_A_LINE, FileLinks
from sessions_app.web.chat.highlighting import highlighted
from sessions_app.web.chat.maths import CLOSERS, maths

LINK_SCHEMES = ("http://", "https://", "mailto:")
LONGEST_FORMATTED = 200_000  # characters
LONGEST_COLOURED = 50_000  # about a tenth of a second
STEPS, SECONDS = 100_000, 0.6  # finding the blocks may take half of each
LINK_STEPS, BLOCK_STEPS, FIGURE_STEPS = 5, 20, 40  # for the browser, as is a step for each tag
PLAIN_PIECE = re.compile(r".{1,4000}(?:\Z|\n)|.{4000}", re.S)
SAMPLE = 1000  # the characters of a block that decide its direction and language
FIGURES = {"math": "formula", "mermaid": "diagram"}

_parser = MarkdownIt("gfm-like", {"html": False})
_parser.use(metered).use(tasklists_plugin).use(maths).use(cjk.cjk)
_parser.linkify = Addresses()
_parser.core.ruler.disable(["normalize", "block"])  # `draw` finds the blocks itself


@dataclass(frozen=True)
class Block:
    start: int  # in the text
    html: str  # exactly one node, which streaming relies on


def render(text: str, links: FileLinks | None = None) -> SafeString:
    blocks, end = draw(text, links)
    return SafeString("".join(block.html for block in blocks) + plain(text[end:]))


def draw(
    text: str, links: FileLinks | None = None, longest_coloured: int = LONGEST_COLOURED
) -> tuple[list[Block], int]:
    """As many top-level blocks as the allowance covers, and where in the text they end."""
    end = len(text)
    if end > LONGEST_FORMATTED:
        end = text.rfind("\n", 0, LONGEST_FORMATTED) + 1
    allowance = Allowance(STEPS // 2, SECONDS / 2)
    env: dict[str, Any] = {"links": links, "allowance": allowance, "coloured": longest_coloured}
    starts = [0, *(found.end() for found in re.finditer(r"\r\n?|\n", text[:end]))]
    tokens: list[Token] = []
    try:
        _parser.block.parse(re.sub(r"\r\n?", "\n", text[:end]), _parser, env, tokens)
        found = list(_top_level(tokens))
    except Spent:
        found = list(_top_level(tokens))
        end = starts[found.pop()[0]] if found else 0
    allowance.steps, allowance.seconds = max(allowance.steps, 0) + STEPS // 2, SECONDS
    blocks = []
    with suppress(Spent):
        for line, block in found:
            blocks.append(Block(starts[line], _draw_block(block, env)))
    return blocks, starts[found[len(blocks)][0]] if len(blocks) < len(found) else end


def plain(text: str) -> str:
    """In pieces, so that a browser lays out only those that are in sight."""
    if not text:
        return ""
    note = escape(_("The rest is shown as plain text, because it is too much to format."))
    pieces = "".join(f"<div>{escapeHtml(piece)}</div>" for piece in PLAIN_PIECE.findall(text))
    return (
        f'<div class="unformatted"><p class="small dim">{note}</p>'
        f'<div tabindex="0">{pieces}</div></div>'
    )


def _top_level(tokens: list[Token]) -> Iterator[tuple[int, list[Token]]]:
    """Each block's first line, and its tokens."""
    firsts = [(at, each.map[0]) for at, each in enumerate(tokens) if not each.level and each.map]
    for (at, line), (end, _line) in pairwise([*firsts, (len(tokens), 0)]):
        yield line, tokens[at:end]


def _draw_block(tokens: list[Token], env: dict[str, Any]) -> str:
    env["allowance"].spend(BLOCK_STEPS + sum(map(steps_to_lay_out, tokens)))
    _parser.core.process(StateCore("", _parser, env, tokens))
    _mark_script(tokens)
    html = str(_parser.renderer.render(tokens, _parser.options, env)).rstrip()
    env["allowance"].spend(html.count("<"))
    return html


def _mark_script(tokens: list[Token]) -> None:
    """A list or a table has one direction. An item or a cell that differs has its own inside."""
    if all(token.content.isascii() for token in tokens):
        return
    runs = [token.children for token in tokens if token.children]
    words = [" ".join(each.content for each in run if each.type == "text")[:SAMPLE] for run in runs]
    sample = " ".join(words)[:SAMPLE]
    if language := cjk.language(sample):
        tokens[0].attrs["lang"] = language
    if not any(map(bidi.LETTER.search, words)):
        return
    whole = tokens[0].attrs["dir"] = bidi.direction(sample) or "ltr"
    for run, text in zip(runs, words, strict=True):
        if (own := bidi.direction(text)) not in ("", whole):
            run[:] = [Token("own", "bdi", 1, {"dir": own}), *run, Token("own", "bdi", -1)]


def _code(self: RendererHTML, tokens: Sequence[Token], at: int, options: Any, env: Any) -> str:
    token, language = tokens[at], ""
    first, last = token.map or (0, 0)
    env["allowance"].spend(BLOCK_STEPS + 2 * (last - first))
    # One that is still open may be growing, and is not drawn in full at every word.
    if token.content.endswith("\n") and last - first == token.content.count("\n") + 2:
        language = token.info.strip().partition(" ")[0].lower()
    if figure := "formula" if token.type == "formula_block" else FIGURES.get(language):
        env["allowance"].spend(FIGURE_STEPS + len(token.content))
        code = _in_order(escapeHtml(token.content), env)
        html = f'<orca-{figure} class="display"><code>{code}</code></orca-{figure}>'
        return _copyable(html, "code figure")
    if len(token.content) > env["coloured"]:
        language = ""
    code = _in_order(highlighted(token.content, language, env["allowance"]), env)
    return _copyable(f'<pre tabindex="0"><code>{code}</code></pre>')


def _copyable(html: str, classes: str = "code") -> str:
    button = f'<button type="button" class="copy" data-copy>{escape(_("Copy"))}</button>'
    return f'<div class="{classes}">{button}{html}</div>'


def _in_order(code: str, env: Any) -> str:
    marked = bidi.in_code(code)
    env["allowance"].spend((len(marked) - len(code)) // 5)
    return marked


def _formula(self: RendererHTML, tokens: Sequence[Token], at: int, options: Any, env: Any) -> str:
    """It holds its delimiters too, so that a paragraph is copied as it was written."""
    env["allowance"].spend(FIGURE_STEPS + len(tokens[at].content))
    opener, source = escapeHtml(tokens[at].markup), escapeHtml(tokens[at].content)
    display = ' class="display"' if opener in CLOSERS else ""
    return f'<orca-formula{display} data-opener="{opener}">{source}</orca-formula>'


def _break(self: RendererHTML, tokens: Sequence[Token], at: int, options: Any, env: Any) -> str:
    around = tokens[at - 1].content[-1:] + "".join(t.content[:1] for t in tokens[at + 1 : at + 2])
    return "" if cjk.JOINED.match(around) else "\n"


def _anchor(address: str, env: Any) -> str:
    env["allowance"].spend(
        LINK_STEPS + len(address) // 20
    )  # many links may refer to one long address
    # Any other address would run script, or point into Orca itself.
    if address.lower().startswith(LINK_SCHEMES):
        return format_html('<a href="{}" target="_blank" rel="noopener noreferrer">', address)
    links: FileLinks | None = env["links"]
    return (links and links.for_address(address)) or format_html('<a title="{}">', address)


def _link(self: RendererHTML, tokens: Sequence[Token], at: int, options: Any, env: Any) -> str:
    env["in_link"] = True
    anchor = _anchor(str(tokens[at].attrs["href"]), env)
    return anchor.replace("<a ", '<a dir="ltr" ', 1) if tokens[at].info == "auto" else anchor


def _unlink(self: RendererHTML, tokens: Sequence[Token], at: int, options: Any, env: Any) -> str:
    env["in_link"] = False
    return "</a>"


def _text(self: RendererHTML, tokens: Sequence[Token], at: int, options: Any, env: Any) -> str:
    text = tokens[at].content
    if HAS_A_LINE.search(text) and env["links"] and not env.get("in_link"):
        linked = str(env["links"].in_text(text))
        env["allowance"].spend(LINK_STEPS * linked.count("</a>"))
        return linked
    return escapeHtml(text)


def _span(self: RendererHTML, tokens: Sequence[Token], at: int, options: Any, env: Any) -> str:
    code = f"<code>{_in_order(escapeHtml(tokens[at].content), env)}</code>"
    tag = env["links"] and not env.get("in_link") and env["links"].for_code(tokens[at].content)
    env["allowance"].spend(LINK_STEPS if tag else 1)
    return f"{tag}{code}</a>" if tag else code


def _image(self: RendererHTML, tokens: Sequence[Token], at: int, options: Any, env: Any) -> str:
    address, links = str(tokens[at].attrs["src"]), env["links"]
    if source := links and links.picture(address):
        env["allowance"].spend(FIGURE_STEPS)
        return format_html('<img src="{}" alt="{}" loading="lazy">', source, tokens[at].content)
    label = _("Image: %(name)s") % {"name": tokens[at].content or address}
    return f"{_anchor(address, env)}{escape(label)}</a>"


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
    "formula_block": _code,
    "formula": _formula,
    "softbreak": _break,
    "link_open": _link,
    "link_close": _unlink,
    "text": _text,
    "code_inline": _span,
    "image": _image,
    "th_open": _cell,
    "td_open": _cell,
}.items():
    _parser.add_render_rule(_name, _rule)
