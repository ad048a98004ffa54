"""Unified diff hunks for an edit that an agent proposes."""

import difflib
from collections.abc import Mapping
from itertools import islice

CONTEXT_LINES = 3
# difflib is cubic at worst, and runs on the loop that every chat shares.
MAX_LINE_PAIRS = 300 * 300


def between(before: str, after: str) -> str:
    old, new = _lines(before), _lines(after)
    if old == new:
        return ""
    if len(old) * len(new) > MAX_LINE_PAIRS:
        return _one_hunk(old, new)
    with_file_headers = difflib.unified_diff(old, new, n=CONTEXT_LINES, lineterm="")
    return "".join(f"{line}\n" for line in islice(with_file_headers, 2, None))


def of_files(diffs: Mapping[str, str]) -> str:
    """The hunks of several files, each under its name."""
    if len(diffs) == 1:
        return "".join(diffs.values())
    lines = [line for name, diff in diffs.items() for line in [_heading(name), *_lines(diff)]]
    return "".join(f"{line}\n" for line in lines)


def _heading(name: str) -> str:
    return f"diff {name if name.isprintable() else repr(name)}"


def hunk(old_start: int, new_start: int, lines: list[str]) -> str:
    """Put a header on lines that already begin with their sign."""
    old_count = sum(line.startswith((" ", "-")) for line in lines)
    new_count = sum(line.startswith((" ", "+")) for line in lines)
    header = f"@@ -{old_start},{old_count} +{new_start},{new_count} @@"
    return "\n".join([header, *lines, ""])


def _one_hunk(old: list[str], new: list[str]) -> str:
    """Everything from the first difference to the last as one replacement, in linear time."""
    head = _shared_length(old, new)
    tail = _shared_length(old[head:][::-1], new[head:][::-1])
    old_end, new_end = len(old) - tail, len(new) - tail
    start = max(head - CONTEXT_LINES, 0)
    sections = [
        (" ", old[start:head]),
        ("-", old[head:old_end]),
        ("+", new[head:new_end]),
        (" ", old[old_end : old_end + CONTEXT_LINES]),
    ]
    return hunk(start + 1, start + 1, [sign + line for sign, lines in sections for line in lines])


def _shared_length(old: list[str], new: list[str]) -> int:
    differences = (index for index, (a, b) in enumerate(zip(old, new, strict=False)) if a != b)
    return next(differences, min(len(old), len(new)))


def _lines(text: str) -> list[str]:
    # splitlines would also break at form feeds and Unicode separators, which git does not.
    return text.removesuffix("\n").split("\n") if text else []
