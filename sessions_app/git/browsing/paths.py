"""Reaching a worktree's files, and nothing else.

A path is first resolved, links and all, and refused unless it ends inside the worktree. It is then
opened one name at a time, following no link, so a link that is swapped in meanwhile leads nowhere.
"""

import errno
import os
import stat
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePath

from orca_web.platform.english import _
from orca_web.platform.plain_files import opened_file, opened_folder
from sessions_app.git.errors import GitError
from sessions_app.git.typed_paths import is_utf8

LONGEST_PATH = 4096
MISSING = "file_missing"


def resolve(worktree: str, path: str) -> tuple[str, ...]:
    """The names that lead from the worktree to a path, which may be absolute."""
    if "\0" in path or not is_utf8(path) or len(path) > LONGEST_PATH:
        raise GitError("invalid_path", _("No file can have this path."))
    root = os.path.realpath(worktree)
    try:
        target = PurePath(os.path.realpath(PurePath(root, path)))
    except (OSError, RecursionError):  # a link went as it was read, or links lead on and on
        raise GitError(MISSING, _("There is no file %(path)s.") % {"path": path}) from None
    if not target.is_relative_to(root):
        raise GitError(
            "outside_worktree",
            _("%(path)s is outside the worktree, or leads out of it.") % {"path": path},
        )
    names = target.relative_to(root).parts
    if any(map(is_gits, names)) or target.is_relative_to(os.path.realpath(f"{root}/.git")):
        raise GitError(
            "inside_git",
            _("%(path)s belongs to git itself, so Orca does not open it.") % {"path": path},
        )
    if not is_utf8("".join(names)):
        raise GitError(
            "invalid_path", _("%(path)s leads to a name that is not UTF-8.") % {"path": path}
        )
    return names


def is_gits(name: str) -> bool:
    """Some file systems ignore case, and invisible characters too."""
    if not name.isascii():
        name = "".join(each for each in name if unicodedata.category(each) != "Cf")
    return name.lower() == ".git"


def content_of(worktree: str | Path, name: str, most: int) -> bytes:
    """Its beginning, or nothing if `opened_file` would refuse it."""
    with suppress(OSError), opened_file(worktree, name) as file:
        return file.read(min(most, os.fstat(file.fileno()).st_size))
    return b""


def delete_file(worktree: str | Path, name: str | PurePath) -> None:
    """And the folders that this leaves empty. It leaves a folder, and what is beyond a link."""
    *parents, last = PurePath(name).parts
    try:
        with opened_folder(worktree, parents) as folder, suppress(FileNotFoundError):
            if not stat.S_ISDIR(os.lstat(last, dir_fd=folder).st_mode):
                os.unlink(last, dir_fd=folder)
    except OSError as error:
        if error.errno not in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP):
            raise
    with suppress(OSError):
        while parents:
            *parents, last = parents
            with opened_folder(worktree, parents) as folder:
                os.rmdir(last, dir_fd=folder)


@contextmanager
def naming(path: str) -> Iterator[None]:
    """Gives the system's errors words for the user."""
    try:
        yield
    except PermissionError:
        words = _("The user that runs Orca may not do that to %(path)s.")
        raise GitError("no_permission", words % {"path": path}) from None
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.ENAMETOOLONG):
            raise GitError(MISSING, _("There is no file %(path)s.") % {"path": path}) from None
        raise GitError("file_error", f"{path}: {error.strerror}.") from None


def stamp_of(worktree: str, path: str) -> str:
    """It changes with a file's content or a folder's entries, and is empty if there is neither."""
    with suppress(GitError, OSError):
        *parents, name = resolve(worktree, path) or (".",)
        with opened_folder(worktree, parents) as folder:
            status = os.lstat(name, dir_fd=folder)
        return f"{status.st_ino} {status.st_size} {status.st_ctime_ns}"
    return ""
