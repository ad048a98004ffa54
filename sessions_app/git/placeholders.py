"""Knowing what a sandbox has put in a worktree in place of the agents' settings that it lacks.

Only what exists can be mounted over. These are nobody's files, so nothing lists or saves them.
"""

import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from sessions_app.git.command import git_fields
from sessions_app.git.untrusted import passes_for_bare
from sessions_app.rules.approvals import SETTINGS

NAMES = sorted(SETTINGS - {".git"})
# OpenCode dies if it cannot write this into its folder. It names itself, so git does not see it.
IGNORED_BY_OPENCODE = (
    b"# Written by Orca's sandbox.\n"
    b"node_modules\npackage.json\npackage-lock.json\nbun.lock\n.gitignore\n"
)


def stand_ins(worktree: Path) -> set[str]:
    return {name for name in NAMES if _stands_in(worktree / name)}


def remove(worktree: Path, names: Iterable[str]) -> None:
    for path in (worktree / name for name in names):
        with suppress(OSError):  # someone is putting files there
            if path.is_dir():
                (path / ".gitignore").unlink(missing_ok=True)
                path.rmdir()
            else:
                path.unlink()


def remove_stand_ins(worktree: Path) -> None:
    remove(worktree, stand_ins(worktree))
    if not passes_for_bare(worktree):
        with suppress(OSError):  # it is a file, or holds some
            (worktree / ".git").rmdir()


def make_way(worktree: Path, commit: str) -> None:
    """Before a merge, since git replaces an empty folder but no file that it does not track."""
    places = {name: name for name in stand_ins(worktree)}
    if places.pop(".opencode", None):
        places[".opencode/.gitignore"] = ".opencode"
    if places:
        coming = git_fields(worktree, "ls-tree", "-z", "--name-only", commit, "--", *places)
        remove(worktree, [places[each] for each in coming])


def _stands_in(path: Path) -> bool:
    with suppress(OSError):
        mode = path.lstat().st_mode
        if stat.S_ISDIR(mode):
            return all(map(_is_our_ignore_file, path.iterdir()))
        return stat.S_ISCHR(mode) or stat.S_ISSOCK(mode)
    return False


def _is_our_ignore_file(path: Path) -> bool:
    found = path.lstat()
    return (
        path.parts[-2:] == (".opencode", ".gitignore")
        and stat.S_ISREG(found.st_mode)
        and found.st_size == len(IGNORED_BY_OPENCODE)
        and path.read_bytes() == IGNORED_BY_OPENCODE
    )
