"""One file's hunks as HTML: highlighted, with the changed words marked, unified or split."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from functools import lru_cache
from html import escape
from itertools import groupby, zip_longest

from django.utils.safestring import SafeString, mark_safe
from pygments.lexer import Lexer
from pygments.lexers import get_lexer_for_filename
from pygments.token import STANDARD_TYPES
from pygments.util import ClassNotFound

from sessions_app.rules.hunks import HUNK_HEADER

WORD = re.compile(r"\w+|\s+|.")
KINDS = {"+": "add", "-": "del"}
UNSTYLED = ("n", "p", "o", "w")  # Pygments' names, punctuation, operators and white space
# Past these, lines are shown plain: both jobs are slow, and the second is quadratic.
MOST_DECORATED = 150_000  # characters of a file
LONGEST_DECORATED = 500  # characters of a line
LONGEST_SHOWN = 5000
SIMILAR_ENOUGH = 0.5


@dataclass
class Line:
    kind: str  # add, del or same
    old: int
    new: int
    text: str
    ending: str = ""  # a sign for what is odd about its end
    styles: list[str] = field(default_factory=list)  # a class for each character
    marked: set[int] = field(default_factory=set)


def draw(hunks: str, path: str, *, split: bool) -> SafeString:
    decorated, html = len(hunks) <= MOST_DECORATED, []
    lexer = _lexer(path.rpartition("/")[2]) if decorated else None
    for heading, lines in _parse(hunks):
        if lexer and all(len(line.text) <= LONGEST_DECORATED for line in lines):
            for absent in KINDS.values():
                _highlight([line for line in lines if line.kind != absent], lexer)
        if lines and max(lines[0].old, lines[0].new) > 1:
            html.append(f'<div class="gap">⋯ {escape(heading)}</div>')
        for same, run in groupby(lines, lambda line: line.kind == "same"):
            html += _draw_run(list(run), same=same, split=split, decorated=decorated)
    return mark_safe("".join(html))


def _parse(hunks: str) -> Iterator[tuple[str, list[Line]]]:
    for hunk in filter(None, re.split(r"^(?=@@)", hunks, flags=re.MULTILINE)):
        first, *rest = hunk.removesuffix("\n").split("\n")
        header, lines = HUNK_HEADER.match(first), list[Line]()
        old, new = (int(header[1]), int(header[2])) if header else (1, 1)
        for text in rest:
            if text.startswith("\\"):
                lines[-1].ending = "∅"  # no line break at the end of the file
                continue
            kind, code = KINDS.get(text[:1], "same"), text[1:].removesuffix("\r")
            code = code if len(code) <= LONGEST_SHOWN else code[:LONGEST_SHOWN] + "…"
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
        f"<code{ending}>{code}</code></div>"
    )


def _highlight(lines: list[Line], lexer: Lexer) -> None:
    text = "".join(f"{line.text}\n" for line in lines)
    styles = [""] * len(text)
    for start, kind, value in lexer.get_tokens_unprocessed(text):
        style = STANDARD_TYPES.get(kind, "")
        styles[start : start + len(value)] = ["" if style in UNSTYLED else style] * len(value)
    at = 0
    for line in lines:
        line.styles, at = styles[at : at + len(line.text)], at + len(line.text) + 1


def _mark_words(before: Line, after: Line) -> None:
    if max(len(before.text), len(after.text)) > LONGEST_DECORATED:
        return
    old, new = WORD.findall(before.text), WORD.findall(after.text)
    matcher = SequenceMatcher(None, old, new)
    shared = "".join("".join(old[at : at + size]) for at, _, size in matcher.get_matching_blocks())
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
