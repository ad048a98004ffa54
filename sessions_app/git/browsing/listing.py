"""One folder of a worktree's tree."""

import heapq
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from orca_web.platform.plain_files import opened_folder
from sessions_app.git.browsing.paths import is_gits, naming, resolve
from sessions_app.git.command import git_fields, nul_ended
from sessions_app.git.errors import GitError
from sessions_app.git.placeholders import stand_ins
from sessions_app.git.typed_paths import is_utf8, printable

MOST_LISTED = 1000
GIT_SECONDS = 5


@dataclass(frozen=True)
class Entry:
    name: str
    is_folder: bool
    ignored: bool
    misnamed: bool  # not in UTF-8, so no address can name it


@dataclass(frozen=True)
class Listing:
    entries: list[Entry]
    unlisted: int


def list_folder(worktree: str, path: str, is_git: bool, skip: int = 0) -> Listing:
    """Folders come first."""
    names = resolve(worktree, path)

    def is_folder(entry: os.DirEntry[str]) -> bool:
        with suppress(GitError, OSError):
            if entry.is_symlink():
                resolve(worktree, "/".join([*names, entry.name]))
            return entry.is_dir()
        return False

    unshown = set() if names else stand_ins(Path(worktree))
    with naming(path), opened_folder(worktree, names) as folder, os.scandir(folder) as entries:
        own = (each for each in entries if not (is_gits(each.name) or each.name in unshown))
        found = [(not is_folder(each), each.name.lower(), each.name) for each in own]
    shown = heapq.nsmallest(skip + MOST_LISTED, found)[skip:]
    ignored = _ignored(Path(worktree, *names), [name for *_, name in shown]) if is_git else set()
    listed = [
        Entry(printable(name), not is_file, name in ignored, not is_utf8(name))
        for is_file, _, name in shown
    ]
    return Listing(listed, max(len(found) - skip - len(shown), 0))


def _ignored(folder: Path, names: list[str]) -> set[str]:
    """With the index, check-ignore would compare every name with every tracked file."""
    with suppress(GitError):  # the files are there, whatever ails git
        asked = nul_ended(f"./{name}" for name in names)
        checking = ("check-ignore", "--no-index", "-z", "--stdin")
        matched = git_fields(folder, *checking, stdin=asked, ok_statuses=(0, 1), within=GIT_SECONDS)
        tracked = git_fields(folder, "ls-files", "-z", within=GIT_SECONDS) if matched else []
        return {name[2:] for name in matched} - {path.partition("/")[0] for path in tracked}
    return set()
