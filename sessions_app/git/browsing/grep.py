"""Finding a worktree's files by their content."""

import re
from contextlib import suppress
from dataclasses import dataclass

from sessions_app.git.browsing.line_endings import ENDING
from sessions_app.git.browsing.reading import read_text
from sessions_app.git.command import GitError, git_fields

MOST_FILES, LINES_PER_FILE = 20, 3
BEFORE, AFTER = 30, 120  # characters
SECONDS = 5


@dataclass(frozen=True)
class Hit:
    path: str
    line: int
    before: str
    match: str
    after: str


def find_text(worktree: str, typed: str, is_git: bool) -> list[Hit]:
    """Git only names the files. It follows a folder that has become a link, so we read them."""
    among = "--untracked" if is_git else "--no-index"
    paths = git_fields(
        worktree,
        *("grep", among, "--exclude-standard", "--no-recurse-submodules", "--no-full-name"),
        *("--no-color", "-z", "-l", "-I", "-i", "-F", "-f", "-"),
        stdin=typed,
        variables={"LC_ALL": "C" if typed.isascii() else "C.UTF-8"},
        ok_statuses=(0, 1),
        within=SECONDS,
        enough_bytes=4096,
    )
    wanted = re.compile(re.escape(typed), re.IGNORECASE)
    hits: list[Hit] = []
    for path in paths:
        with suppress(GitError):
            hits += _hits_in(path, read_text(worktree, path).text, wanted)
        if len({hit.path for hit in hits}) == MOST_FILES:
            break
    return hits


def _hits_in(path: str, text: str, wanted: re.Pattern[str]) -> list[Hit]:
    hits = []
    for number, line in enumerate(ENDING.split(text), 1):
        if found := wanted.search(line):
            before, after = line[: found.start()].lstrip(), line[found.end() :][:AFTER]
            before = before if len(before) <= BEFORE else f"…{before[-BEFORE:]}"
            hits.append(Hit(path, number, before, found[0], after))
            if len(hits) == LINES_PER_FILE:
                break
    return hits
