"""One file's hunks as HTML: highlighted, with the changed words marked, unified or split."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from functools import lru_cache
from html import escape
from itertools import groupby, zip_longest

from django.utils.safestring import SafeString, mark_safe
from django.utils.translation import gettext as _
from django.utils.translation import ngettext
from pygments.lexer import Lexer
from pygments.lexers import get_lexer_for_filename
from pygments.util import ClassNotFound

from sessions_app.rules.hunks import HUNK_HEADER
from sessions_app.web.chat import bidi
from sessions_app.web.chat.highlighting import might_stall, style_of

WORD = re.compile(r"\w+|\s+|.")
KINDS = {"+": "add", "-": "del"}
# Past these, lines are shown plain: both jobs are slow, and the second is quadratic.
MOST_DECORATED = 150_000  # characters of a file
LONGEST_DECORATED = 500  # characters of a line
LONGEST_SHOWN = 5000
SIMILAR_ENOUGH = 0.5
REVEALED, MOST_REVEALED = 20, 1000  # lines of a gap, at one press


@dataclass
class Line:
    kind: str  # add, del or same
    old: int
    new: int
    text: str
    ending: str = ""  # a sign for what is odd about its end
    styles: list[str] = field(default_factory=list)  # a class for each character
    marked: set[int] = field(default_factory=set)


@dataclass(frozen=True)
class Gap:
    """Unchanged lines that are not shown, by their numbers in the new version."""

    first: int
    last: int
    shift: int  # what to add for their numbers in the old version


def draw(hunks: str, path: str, *, split: bool, length: int = 0) -> SafeString:
    """`length` is that of the new version in lines, without which no gap follows the last hunk."""
    decorated, html, old, new = len(hunks) <= MOST_DECORATED, [], 1, 1
    lexer = _lexer(path.rpartition("/")[2]) if decorated else None
    for heading, lines in _parse(hunks):
        if not lines:
            continue
        html.append(_draw_gap(Gap(new, lines[0].new - 1, old - new), heading))
        html += _draw_lines(lines, lexer, split=split, decorated=decorated)
        end = lines[-1]
        old, new = end.old + (end.kind != "add"), end.new + (end.kind != "del")
    html.append(_draw_gap(Gap(new, length, old - new)))
    return mark_safe("".join(html))


def draw_revealed(gap: Gap, start: int, texts: list[str], path: str, *, split: bool) -> SafeString:
    lines = [Line("same", n + gap.shift, n, _shown(text)) for n, text in enumerate(texts, start)]
    lexer = _lexer(path.rpartition("/")[2]) if sum(map(len, texts)) <= MOST_DECORATED else None
    above, below = replace(gap, last=start - 1), replace(gap, first=start + len(lines))
    drawn = _draw_lines(lines, lexer, split=split, decorated=False)
    return mark_safe("".join([_draw_gap(above), *drawn, _draw_gap(below)]))


def _draw_gap(gap: Gap, heading: str = "") -> str:
    """CSS hides the arrow that would lead away from the first or the last hunk."""
    if (size := gap.last - gap.first + 1) <= 0:
        return ""

    def button(kind: str, start: int, end: int, text: str, label: str) -> str:
        query = f"first={gap.first}&last={gap.last}&shift={gap.shift}&start={start}&end={end}"
        named = f'aria-label="{escape(label)}" title="{escape(label)}"'
        return f'<button class="link {kind}" data-more="{escape(query)}" {named}>{text}</button>'

    html, step = "", {"n": REVEALED}
    if size > REVEALED:
        down, up = _("Show %(n)d more lines below") % step, _("Show %(n)d more lines above") % step
        html += button("down", gap.first, gap.first + REVEALED - 1, "↓", down)
        html += button("up", gap.last - REVEALED + 1, gap.last, "↑", up)
    if size <= MOST_REVEALED:
        whole = ngettext("Show %(n)d line", "Show %(n)d lines", size) % {"n": size}
        html += button("whole", gap.first, gap.last, escape(whole), whole)
    return f'<div class="gap">{html}<span class="clip">{escape(heading)}</span></div>'


def _draw_lines(
    lines: list[Line], lexer: Lexer | None, *, split: bool, decorated: bool
) -> list[str]:
    if lexer and all(len(line.text) <= LONGEST_DECORATED for line in lines):
        for absent in KINDS.values():
            _highlight([line for line in lines if line.kind != absent], lexer)
    html = []
    for same, run in groupby(lines, lambda line: line.kind == "same"):
        html += _draw_run(list(run), same=same, split=split, decorated=decorated)
    return html


def _shown(code: str) -> str:
    code = code.removesuffix("\r")
    return code if len(code) <= LONGEST_SHOWN else code[:LONGEST_SHOWN] + "…"


def _parse(hunks: str) -> Iterator[tuple[str, list[Line]]]:
    for hunk in filter(None, re.split(r"^(?=@@)", hunks, flags=re.MULTILINE)):
        first, *rest = hunk.removesuffix("\n").split("\n")
        header, lines = HUNK_HEADER.match(first), list[Line]()
        old, new = (int(header[1]), int(header[2])) if header else (1, 1)
        for text in rest:
            if text.startswith("\\"):
                lines[-1].ending = "∅"  # no line break at the end of the file
                continue
            kind, code = KINDS.get(text[:1], "same"), _shown(text[1:])
            lines.append(Line(kind, old, new, code, "␍" if text.endswith("\r") else ""))
            old, new = old + (kind != "add"), new + (kind != "del")
        yield header[3] if header else "", lines


def _draw_run(lines: list[Line], *, same: bool, split: bool, decorated: bool) -> list[str]:
    if same:
        sides = ("old", "new") if split else ("new",)
        return [_draw_line(line, side) for line in lines for side in sides]
    removed, added = ([line for line in lines if line.kind == kind] for kind in ("del", "add"))
    if decorated:
        for before, after in zip(removed, added, strict=False):
            _mark_words(before, after)
    # A file that has CRLF throughout needs no sign of it.
    odd_ends = len({line.ending for line in lines}) > 1
    old = [_draw_line(line, "old", odd_ends) for line in removed]
    new = [_draw_line(line, "new", odd_ends) for line in added]
    if not split:
        return old + new
    return [
        cell for row in zip_longest(old, new, fillvalue='<div class="blank"></div>') for cell in row
    ]


def _draw_line(line: Line, side: str, show_ending: bool = False) -> str:
    code, at = "", 0
    if line.styles or line.marked:
        styles = line.styles or [""] * len(line.text)
        for (style, marked), run in groupby((s, n in line.marked) for n, s in enumerate(styles)):
            end = at + len(list(run))
            piece, at = escape(line.text[at:end]), end
            piece = f'<span class="{style}">{piece}</span>' if style else piece
            code += f"<mark>{piece}</mark>" if marked else piece
    else:
        code = escape(line.text)
    ending = f' data-ending="{line.ending}"' if show_ending and line.ending else ""
    number = line.old if line.kind == "del" else line.new
    return (
        f'<div class="line {line.kind} {side}" data-line="{number}">'
        f'<button tabindex="-1">{line.old if side == "old" else line.new}</button>'
        f"<code{ending}>{bidi.in_code(code)}</code></div>"
    )


def _highlight(lines: list[Line], lexer: Lexer) -> None:
    text = "".join(f"{line.text}\n" for line in lines)
    if might_stall(lexer, text):
        return
    styles = [""] * len(text)
    for start, kind, value in lexer.get_tokens_unprocessed(text):
        styles[start : start + len(value)] = [style_of(kind)] * len(value)
    at = 0
    for line in lines:
        line.styles, at = styles[at : at + len(line.text)], at + len(line.text) + 1


def _mark_words(before: Line, after: Line) -> None:
    if max(len(before.text), len(after.text)) > LONGEST_DECORATED:
        return
    old, new = WORD.findall(before.text), WORD.findall(after.text)
    matcher = SequenceMatcher(None, old, new)
    shared = "".join(
        "".join(old[at : at + size]) for at, _to, size in matcher.get_matching_blocks()
    )
    shorter = min(before.text.strip(), after.text.strip(), key=len)
    if not shorter or len(shared.strip()) < len(shorter) * SIMILAR_ENOUGH:
        return
    for how, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        if how != "equal":
            before.marked.update(_span(old, old_start, old_end))
            after.marked.update(_span(new, new_start, new_end))


def _span(words: list[str], start: int, end: int) -> range:
    return range(sum(map(len, words[:start])), sum(map(len, words[:end])))


@lru_cache(maxsize=256)
def _lexer(name: str) -> Lexer | None:
    try:
        return get_lexer_for_filename(name)
    except ClassNotFound:
        return None
