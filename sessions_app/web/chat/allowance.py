"""How much work one text may cost to draw. What is past that is shown plain."""

import time
from dataclasses import dataclass, field
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline

DEEPEST = 40  # levels, of which a list in a list takes two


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
    state.env["allowance"].spend(1 + max(made, cells))
    return False


def _at_mark(state: StateInline, silent: bool) -> bool:
    state.env["allowance"].spend()
    return False
