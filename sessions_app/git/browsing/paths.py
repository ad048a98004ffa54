"""Reaching a worktree's files, and nothing else.

A path is first resolved, links and all, and refused unless it ends inside the worktree. It is then
opened one name at a time, following no link, so a link that is swapped in meanwhile leads nowhere.
"""

import errno
import os
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import PurePath

from sessions_app.git.command import GitError
from sessions_app.git.typed_paths import is_utf8

LONGEST_PATH = 4096
FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
MISSING = "file_missing"


def resolve(worktree: str, path: str) -> tuple[str, ...]:
    """The names that lead from the worktree to a path, which may be absolute."""
    if "\0" in path or not is_utf8(path) or len(path) > LONGEST_PATH:
        raise GitError("invalid_path", "No file can have this path.")
    root = os.path.realpath(worktree)
    try:
        target = PurePath(os.path.realpath(PurePath(root, path)))
    except (OSError, RecursionError):  # a link went as it was read, or links lead on and on
        raise GitError(MISSING, f"There is no file {path}.") from None
    if not target.is_relative_to(root):
        raise GitError("outside_worktree", f"{path} is outside the worktree, or leads out of it.")
    names = target.relative_to(root).parts
    if any(map(is_gits, names)) or target.is_relative_to(os.path.realpath(f"{root}/.git")):
        raise GitError("inside_git", f"{path} belongs to git itself, so Orca does not open it.")
    if not is_utf8("".join(names)):
        raise GitError("invalid_path", f"{path} leads to a name that is not UTF-8.")
    return names


def is_gits(name: str) -> bool:
    """Some file systems ignore case, and invisible characters too."""
    if not name.isascii():
        name = "".join(each for each in name if unicodedata.category(each) != "Cf")
    return name.lower() == ".git"


@contextmanager
def opened_folder(worktree: str, names: Sequence[str], *, make: bool = False) -> Iterator[int]:
    folder = os.open(os.path.realpath(worktree), FOLDER)
    try:
        for name in names:
            if make:
                with suppress(FileExistsError):
                    os.mkdir(name, dir_fd=folder)
            outer, folder = folder, os.open(name, FOLDER, dir_fd=folder)
            os.close(outer)
        yield folder
    finally:
        os.close(folder)


@contextmanager
def naming(path: str) -> Iterator[None]:
    """Gives the system's errors words for the user."""
    try:
        yield
    except PermissionError:
        raise GitError(
            "no_permission", f"The user that runs Orca may not do that to {path}."
        ) from None
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.ENAMETOOLONG):
            raise GitError(MISSING, f"There is no file {path}.") from None
        raise GitError("file_error", f"{path}: {error.strerror}.") from None


def stamp_of(worktree: str, path: str) -> str:
    """It changes with a file's content or a folder's entries, and is empty if there is neither."""
    with suppress(GitError, OSError):
        *parents, name = resolve(worktree, path) or (".",)
        with opened_folder(worktree, parents) as folder:
            status = os.lstat(name, dir_fd=folder)
        return f"{status.st_ino} {status.st_size} {status.st_ctime_ns}"
    return ""
