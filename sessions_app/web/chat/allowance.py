"""How much work one text may cost to draw. What is past that is shown plain."""

import re
import time
from dataclasses import dataclass, field
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from sessions_app.web.chat.bidi import RIGHT_TO_LEFT
from sessions_app.web.chat.cjk import UNSPACED

DEEPEST = 40  # levels, of which a list in a list takes two
UNBROKEN = re.compile(rf"[^\s{UNSPACED}]{{100,}}")
TURN = re.compile(f"[{RIGHT_TO_LEFT}][{RIGHT_TO_LEFT} ]*")  # of direction
PLAIN = re.compile("[A-Za-z0-9]+")


class Spent(Exception):
    pass


@dataclass
class Allowance:
    """Steps are the same on every machine, and also bound what a browser has to lay out.

    The clock is for the text on which single steps are slow.
    """

    steps: int
    seconds: float  # of this thread's CPU time
    _began: float = field(default_factory=time.monotonic)
    _cpu_began: float = field(default_factory=time.thread_time)

    def spend(self, steps: int = 1) -> None:
        self.steps -= steps
        if self.steps < 0 or self.has_taken(self.seconds):
            raise Spent

    def has_taken(self, seconds: float) -> bool:
        # The first clock is much quicker to read, and is never behind the second.
        return (
            time.monotonic() - self._began > seconds
            and time.thread_time() - self._cpu_began > seconds
        )


def steps_to_lay_out(token: Token) -> int:
    """For what takes a browser quadratic time: mixing scripts, and breaking a word into lines."""
    text, is_code = token.content, token.type != "inline"
    words = [] if is_code else UNBROKEN.findall(text)
    steps = sum(len(word) * len(PLAIN.sub("", word)) for word in words) // 300
    if text.isascii():
        return steps
    turns = len(TURN.findall(text))
    steps += 3 * turns + turns**2 // 1000
    return steps + sum(map(_steps_to_shape, text.split("\n") if is_code else [text]))


def _steps_to_shape(line: str) -> int:
    return len(line) * (len(line) - len(line.encode("ascii", "ignore"))) // 2000


def metered(parser: MarkdownIt) -> None:
    """Has the parser spend from `env["allowance"]` before it tries its rules anywhere."""
    parser.options["maxNesting"] = DEEPEST
    interrupts: Any = {"alt": ["paragraph", "reference", "blockquote", "list"]}
    parser.block.ruler.before("table", "metered", _at_line, interrupts)
    parser.inline.ruler.before("text", "metered", _at_mark)


def _at_line(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    if state.level >= DEEPEST - 2:  # the parser would drop all the text from here on
        raise Spent
    cells = state.src.count("|", state.bMarks[line], state.eMarks[line])
    made, state.env["tokens"] = len(state.tokens) - state.env.get("tokens", 0), len(state.tokens)
    state.env["allowance"].spend(1 + max(made, cells) + cells**2 // 100)
    return False


def _at_mark(state: StateInline, silent: bool) -> bool:
    state.env["allowance"].spend()
    return False
