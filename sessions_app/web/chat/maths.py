"""Finding mathematics in Markdown, and telling it from prices, variables and escaped brackets.

The page typesets it. See static/js/figures.
"""

import re
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline

MOST_LINES = 200
CLOSERS = {"$$": "$$", r"\[": r"\]"}
OPENER = re.compile(
    r"\$\$|\\\[|\\begin(\{(?:equation|align|alignat|aligned|gather|cases|[pbvBV]?matrix)\*?\})"
)
IN_A_LINE = re.compile(
    r"""
      \\\( (?P<round> (?:[^\\`]|\\[^()]){1,2000}+ ) \\\)
    | \\\[ (?P<square> (?:[^\\`]|\\[^\[\]]){1,2000}+ ) \\\]
    | (?<!\$) \$\$ (?P<double> (?:[^\\`$]|\\.){1,2000}+ ) \$\$ (?!\$)
    | \$` (?P<quoted> [^`]{1,2000}+ ) `\$
    # Not in "US$5", "$5-$10", "$HOME/$USER" or "${a}${b}", but in "the $n$th".
    | (?<![\w$]) \$ (?P<single> (?:[^\\`$"\n]|\\.){1,2000}+ ) \$ (?=th\b|[^\w${(]|\Z)
    """,
    re.X | re.S | re.A,
)
COMMAND = re.compile(r"\\[A-Za-z]")
SIGN = re.compile(r"\\[A-Za-z]|[=^+<>{]|\b\w_|^\s.*\s$", re.S)
NOT_A_FORMULA = re.compile(
    r"""
      [^\W\d_]{2} [,.;:]? \s+ [^\W\d_]{2}  # two words
    | ^\d[\d,.]*[kKM]? \s+ [^\W\d_]{2}  # "$5 or 6$"
    | ^\s [a-z]{2,} \s$  # "$$ and $$"
    | ^[A-Z]{3,}_[A-Z]{2}  # "$PROJECT_DIR$"
    | [\u3000-\u9fff\uac00-\ud7af\uff0c]  # words that need no spaces
    """,
    re.X,
)


def maths(parser: MarkdownIt) -> None:
    interrupts: Any = {"alt": ["paragraph", "reference", "blockquote", "list"]}
    parser.block.ruler.after("fence", "maths", _on_lines_of_its_own, interrupts)
    parser.inline.ruler.before("escape", "maths", _in_a_line)


def _in_a_line(state: StateInline, silent: bool) -> bool:
    found = state.src[state.pos] in "$\\" and IN_A_LINE.match(state.src, state.pos, state.posMax)
    if not found or not _is_formula(kind := str(found.lastgroup), found[kind]):
        return False
    if not silent:
        token = state.push("formula", "", 0)
        token.content, token.markup = found[0], found[0][: found.start(kind) - found.start()]
    state.pos = found.end()
    return True


def _is_formula(kind: str, tex: str) -> bool:
    if kind in ("round", "quoted"):
        return not tex.isspace()
    if kind == "square":  # "\[1\]" is how Markdown writes "[1]"
        return bool(SIGN.search(tex))
    if kind == "single" and (tex[0].isspace() or tex[-1].isspace()):
        is_padded = tex[0] == tex[-1] == " " and bool(COMMAND.search(tex) or "^" in tex)
        return is_padded and not NOT_A_FORMULA.search(tex)
    if kind == "single" and len(tex) > 1 and tex[-1] in "/:;,=([*" and tex[-2] not in "\\^_":
        return False  # "$dir/$@"
    return bool(COMMAND.search(tex) or (tex.strip() and not NOT_A_FORMULA.search(tex)))


def _on_lines_of_its_own(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """A rule for blocks, or a line of it such as "- b" or "=" would begin a list or a heading."""
    opener = OPENER.match(state.src, state.bMarks[start] + state.tShift[start])
    if not opener or state.is_code_block(start):
        return False
    closer = CLOSERS.get(opener[0]) or rf"\end{opener[1]}"
    lines = [state.src[opener.end() : state.eMarks[start]].rstrip()]
    while closer not in lines[-1] and (line := start + len(lines)) < min(end, start + MOST_LINES):
        if state.isEmpty(line) or state.sCount[line] < state.blkIndent:
            break
        lines.append(state.getLines(line, line + 1, state.sCount[start], False).rstrip())
    state.env["allowance"].spend(len(lines))
    tex, closed, after = "\n".join(lines).partition(closer)
    if lines[0] and not opener[1]:
        kind = "double" if closer == "$$" else "square"
        if not closed or not _is_formula(kind, tex):
            return False
    if after.strip(" .,"):
        return False
    if not silent:
        # One that is not closed yet is shown as code, so that what streams is not taken apart.
        token = state.push("formula_block" if closed else "code_block", "", 0)
        whole = opener[0] + tex + closed
        token.content = (tex.strip() if closed and not opener[1] else whole) + after
        token.map = [start, start + len(lines)]
        state.line = start + len(lines)
    return True
