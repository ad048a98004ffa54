"""Finding a worktree's files by their content."""

import re
from contextlib import suppress
from dataclasses import dataclass

from sessions_app.git.browsing import text_index
from sessions_app.git.browsing.line_endings import ENDING
from sessions_app.git.browsing.reading import LARGEST_TEXT, read_bytes
from sessions_app.git.command import git_fields
from sessions_app.git.errors import GitError

MOST_FILES, LINES_PER_FILE = 20, 3
BEFORE, AFTER = 30, 120  # characters
SECONDS, ENOUGH_NAMES = 5, 4096  # the latter in bytes


@dataclass(frozen=True)
class Hit:
    path: str
    line: int
    before: str
    match: str
    after: str


def find_text(worktree: str, typed: str, is_git: bool, scratch: str) -> list[Hit]:
    """Git only names the files. It follows a folder that has become a link, so we read them."""
    try:
        if (paths := text_index.candidates(worktree, typed)) is None:
            paths = _grep(worktree, typed, is_git)
    finally:
        if is_git:  # only now, so that it does not slow this search
            text_index.prepare(worktree, scratch)
    hits: list[Hit] = []
    for path in paths:
        with suppress(GitError):
            hits += _hits_in(path, read_bytes(worktree, path, LARGEST_TEXT), typed)
        if len({hit.path for hit in hits}) == MOST_FILES:
            break
    return hits


def _grep(worktree: str, typed: str, is_git: bool) -> list[str]:
    among = "--untracked" if is_git else "--no-index"
    found = git_fields(
        worktree,
        *("grep", among, "--exclude-standard", "--no-recurse-submodules", "--no-full-name"),
        *("--no-color", "-z", "-l", "-I", "-i", "-F", "-f", "-"),
        stdin=typed,
        variables={"LC_ALL": "C" if typed.isascii() else "C.UTF-8"},
        ok_statuses=(0, 1),
        within=SECONDS,
        enough_bytes=ENOUGH_NAMES,
    )
    if is_git and len(found) < MOST_FILES:
        # With --untracked, it passes over what is ignored, even if that is tracked.
        missed = ("ls-files", "-z", "--cached", "--ignored", "--exclude-standard")
        found += git_fields(worktree, *missed, within=SECONDS)[: text_index.MOST_UNSURE]
    return list(dict.fromkeys(found))


def _hits_in(path: str, content: bytes, typed: str) -> list[Hit]:
    if b"\0" in content or (typed.isascii() and typed.lower().encode() not in content.lower()):
        return []
    wanted, hits = re.compile(re.escape(typed), re.IGNORECASE), []
    for number, line in enumerate(ENDING.split(content.decode("utf-8-sig", "replace")), 1):
        if found := wanted.search(line):
            before, after = line[: found.start()].lstrip(), line[found.end() :][:AFTER]
            before = before if len(before) <= BEFORE else f"…{before[-BEFORE:]}"
            hits.append(Hit(path, number, before, found[0], after))
            if len(hits) == LINES_PER_FILE:
                break
    return hits
