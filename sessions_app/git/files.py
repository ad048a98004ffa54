"""Finding a worktree's files by part of their path."""

import heapq
import os
import unicodedata
from collections import deque
from contextlib import suppress
from itertools import islice

from sessions_app.git.command import run_git
from sessions_app.git.errors import GitError
from sessions_app.git.stamps import MOST_FILES, PASSED_OVER

MOST_FOUND = 12
SECONDS = 5


def find_files(folder: str, typed: str, most: int = MOST_FOUND) -> list[str]:
    """Paths that hold every word. Best are names that begin with the last, or else hold it."""
    words = _folded(typed).split() or [""]
    listing = _listing(folder)
    # Folded in one piece, which is several times faster than path by path.
    found = list(zip(_folded(listing).split("\0")[:-1], listing.split("\0"), strict=False))
    for word in words:
        found = [pair for pair in found if word in pair[0]]
    last = words[-1].rpartition("/")[2]
    ranked = [
        (
            not (name := folded.rpartition("/")[2]).startswith(last),
            last not in name,
            len(path),
            path,
        )
        for folded, path in found
    ]
    heapq.heapify(ranked)
    best = (heapq.heappop(ranked)[-1] for _ in range(len(ranked)))
    # Git lists a file that has been deleted, and one with a conflict several times.
    there = (path for path in best if path.isprintable() and os.path.lexists(f"{folder}/{path}"))
    return list(dict.fromkeys(islice(there, most)))


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold()


def _listing(folder: str) -> str:
    """Each path ends with a NUL."""
    try:
        listing = ("ls-files", "-z", "--cached", "--others", "--exclude-standard")
        return run_git(folder, *listing, within=SECONDS)
    except GitError as error:
        if error.code != "not_a_repository":
            raise
    paths: list[str] = []
    waiting = deque([""])
    while waiting and len(paths) < MOST_FILES:
        parent = waiting.popleft()
        with suppress(OSError), os.scandir(f"{folder}/{parent}") as entries:
            for entry in entries:
                if not entry.is_dir(follow_symlinks=False):
                    paths.append(f"{parent}{entry.name}\0")
                elif entry.name not in PASSED_OVER:
                    waiting.append(f"{parent}{entry.name}/")
    return "".join(paths)
