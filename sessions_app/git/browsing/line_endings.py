"""Giving an edited text the line endings that its file has."""

import re
import tempfile
from pathlib import Path

from sessions_app.git.command import run_git

ENDING = re.compile(r"\r\n|\r|\n")
HUNK = re.compile(r"^@@ -(\d+)(?:,(\d+))? \+\d+(?:,(\d+))? @@", re.MULTILINE)
DIFF = ("diff", "--no-index", "--text", "--no-color", "--unified=0", "--inter-hunk-context=0")


def with_endings_of(old: str, new: str) -> str:
    """Where they are mixed, a line keeps its own, and a new line takes that of the one above."""
    had, lines = ENDING.findall(old), ENDING.split(new)
    if len(set(had)) < 2:
        return had[0].join(lines) if had else new
    had.append(had[-1])  # for the last line, should it get one
    endings: list[str] = []
    passed = 0
    for start, removed, added in _hunks(ENDING.split(old), lines):
        endings += had[passed : start + min(removed, added)]
        endings += (endings[-1:] or had[:1]) * (added - removed)
        passed = start + removed
    endings += had[passed:]
    endings[-1] = ""
    for at in range(1, len(lines)):
        # Together, these two would be read as one ending.
        if endings[at - 1] == "\r" and not lines[at] and endings[at] == "\n":
            endings[at] = "\r"
    return "".join(line + ending for line, ending in zip(lines, endings, strict=True))


def _hunks(old: list[str], new: list[str]) -> list[tuple[int, int, int]]:
    """Where each begins in `old`, and how many lines it removes and adds. Difflib is too slow."""
    with tempfile.TemporaryDirectory() as folder:
        for name, lines in (("old", old), ("new", new)):
            Path(folder, name).write_bytes("\n".join([*lines, ""]).encode())
        diff = run_git(folder, *DIFF, "old", "new", ok_statuses=(0, 1))
    numbers = [[int(number or 1) for number in hunk] for hunk in HUNK.findall(diff)]
    return [(line - bool(removed), removed, added) for line, removed, added in numbers]
