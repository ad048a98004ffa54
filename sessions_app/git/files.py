"""Finding a worktree's files by part of their path."""

import heapq
import os
from itertools import islice
from pathlib import Path

from sessions_app.git.command import GitError, git_fields

MOST_FOUND = 12
MOST_WALKED = 20_000


def find_files(folder: str, typed: str) -> list[str]:
    """Best first: names that begin with it, names that hold it, then paths that hold it."""
    typed = typed.casefold()

    def rank(path: str) -> tuple[bool, bool, int, str]:
        name = path.rpartition("/")[2].casefold()
        return not name.startswith(typed), typed not in name, len(path), path

    found = {path for path in _paths(folder) if typed in path.casefold() and path.isprintable()}
    return heapq.nsmallest(MOST_FOUND, found, key=rank)


def _paths(folder: str) -> list[str]:
    try:
        return git_fields(folder, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    except GitError as error:
        if error.code != "not_a_repository":
            raise
        walked = (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
        return [str(path.relative_to(folder)) for path in islice(walked, MOST_WALKED)]
