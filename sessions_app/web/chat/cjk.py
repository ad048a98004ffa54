"""Markdown in Chinese, Japanese and Korean, which put no space where its rules expect one."""

import re
from collections.abc import Callable

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline, emphasis, strikethrough

UNSPACED = "\u2e80-\u312f\u3190-\u9fff\uf900-\ufaff\ufe30-\ufe4f\uff00-\uff9f\U00020000-\U0003ffff"
HANGUL = "\u1100-\u11ff\u3130-\u318f\uac00-\ud7af"
CHARACTER = re.compile(f"[{UNSPACED}{HANGUL}]")
JOINED = re.compile(f"[{UNSPACED}]{{2}}")
LANGUAGES = {"ja": "[\u3041-\u30fa]", "ko": f"[{HANGUL}]", "zh": "[\u4e00-\u9fff]"}
MARKS = re.compile(r"\*+|_+|~+")

Rule = Callable[[StateInline, bool], bool]


def cjk(parser: MarkdownIt) -> None:
    parser.inline.ruler.at("emphasis", _without_spaces(emphasis.tokenize))
    parser.inline.ruler.at("strikethrough", _without_spaces(strikethrough.tokenize))


def language(text: str) -> str:
    """Japanese has its own shapes for the characters that it shares, and Korean its own breaks."""
    return next((name for name, letter in LANGUAGES.items() if re.search(letter, text)), "")


def _without_spaces(rule: Rule) -> Rule:
    """CommonMark ends no emphasis between punctuation and a letter, as in `**粗体。**后`."""

    def tokenize(state: StateInline, silent: bool) -> bool:
        start, known = state.pos, len(state.delimiters)
        if silent or not (marks := MARKS.match(state.src, start, state.posMax)):
            return False
        state.env["allowance"].spend(len(marks[0]))  # each becomes a token
        if not rule(state, silent):
            return False
        before, after = state.src[start - 1 : start], state.src[state.pos : state.pos + 1]
        # A lone asterisk may be a pattern's, as in `删除*.pyc和*.log`.
        if marks[0][:2] in ("**", "~~") and CHARACTER.search(before + after):
            for delimiter in state.delimiters[known:]:
                delimiter.open, delimiter.close = bool(after.strip()), bool(before.strip())
        return True

    return tokenize
