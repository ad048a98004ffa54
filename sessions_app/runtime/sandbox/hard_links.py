"""Giving a worktree its own copy of each file that it shares with some other folder.

uv and pnpm install a package by hard links to the user's cache, so a write in a sandbox would
change it for every project. Finding them takes a walk of the whole worktree. That is done once, and
again only when a folder that packages are installed in has changed.
"""

import fcntl
import json
import os
import shutil
import stat
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

from orca_web.platform.english import _

PACKAGE_FOLDERS = {"site-packages", "node_modules", ".pnpm"}
# Where one may yet be made, by the file that it would be made beside.
EXPECTED = {"package.json": "node_modules", "pyproject.toml": ".venv", "requirements.txt": ".venv"}


def unshare_files(worktree: Path, record: Path) -> None:
    with record.open("a+") as notes:
        fcntl.flock(notes, fcntl.LOCK_EX)
        notes.seek(0)
        with suppress(ValueError):  # there is no record, or half of one
            if all(_changed_at(path) == then for path, then in json.load(notes).items()):
                return
        watched = _unshare(worktree)
        notes.truncate(0)
        json.dump({path: _changed_at(path) for path in watched}, notes)


def _unshare(worktree: Path) -> set[str]:
    """Returns the folders to watch."""
    watched = {str(worktree / name) for name in EXPECTED.values()}
    inside: Counter[int] = Counter()
    names_in_all = {}
    for path, folder, names in _walk(worktree):
        parents, own_name = os.path.split(path.removeprefix(str(worktree)))
        if own_name == ".pnpm" or PACKAGE_FOLDERS.isdisjoint(parents.split("/")):
            if own_name in PACKAGE_FOLDERS:
                watched.add(path)
            else:
                watched.update(f"{path}/{EXPECTED[name]}" for name in EXPECTED.keys() & names)
        for _name, status in _linked(folder, names):
            inside[status.st_ino] += 1
            names_in_all[status.st_ino] = status.st_nlink
    if shared := {inode for inode, count in names_in_all.items() if count > inside[inode]}:
        for path, folder, names in _walk(worktree):
            for name in (
                name for name, status in _linked(folder, names) if status.st_ino in shared
            ):
                try:
                    _replace_with_copy(folder, name)
                except FileNotFoundError:
                    continue
                except OSError as error:
                    words = _("%(file)s is shared with another folder, and could not be copied.")
                    cause = words % {"file": f"{path}/{name}"}
                    raise OSError(f"{cause} {error.strerror}.") from None
    return watched


def _walk(worktree: Path) -> Iterator[tuple[str, int, list[str]]]:
    """By descriptors, since a sandbox that is running could swap a folder for a link."""
    for path, folders, names, folder in os.fwalk(worktree):
        if path == str(worktree) and ".git" in folders:
            folders.remove(".git")
        yield path, folder, names


def _linked(folder: int, names: list[str]) -> Iterator[tuple[str, os.stat_result]]:
    for name in names:
        with suppress(OSError):
            status = os.lstat(name, dir_fd=folder)
            if status.st_nlink > 1 and stat.S_ISREG(status.st_mode):
                yield name, status


def _replace_with_copy(folder: int, name: str) -> None:
    def opener(path: str, flags: int) -> int:
        return os.open(path, flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o600, dir_fd=folder)

    draft, mode = f".orca-copy-{uuid4().hex}", stat.S_IMODE(os.fstat(folder).st_mode)
    if is_read_only := not mode & stat.S_IWUSR:
        os.fchmod(folder, mode | stat.S_IWUSR)
    try:
        with open(name, "rb", opener=opener) as old, open(draft, "xb", opener=opener) as new:
            shutil.copyfileobj(old, new)
            new.flush()
            status = os.fstat(old.fileno())
            os.fchmod(new.fileno(), status.st_mode & 0o777)
            os.utime(new.fileno(), ns=(status.st_atime_ns, status.st_mtime_ns))
        os.replace(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
    except OSError:
        with suppress(OSError):
            os.unlink(draft, dir_fd=folder)
        raise
    finally:
        if is_read_only:
            os.fchmod(folder, mode)


def _changed_at(path: str) -> int:
    with suppress(OSError):
        return os.lstat(path).st_ctime_ns
    return 0
