"""Knowing that a sandbox has written a checkout's files, so that git must run none of them."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path

MARK = "orca-sandboxed"  # in the checkout's git folder, which no sandbox can write to
LONGEST_POINTER = 5000


@dataclass(frozen=True)
class Detour:
    """What git is given in place of the user's programs. Each runs the real one in a sandbox."""

    hooks: Path
    filter: Path  # to go before a command
    nowhere: Path  # an empty folder


_detour: ContextVar[Callable[[], Detour | None]] = ContextVar("detour", default=lambda: None)


@contextmanager
def detoured(find: Callable[[], Detour | None]) -> Iterator[None]:
    """`find` is asked before each git that writes. It returns None for work that is trusted."""
    token = _detour.set(find)
    try:
        yield
    finally:
        _detour.reset(token)


def current_detour() -> Detour | None:
    return _detour.get()()


def git_folder(worktree: str | Path) -> Path:
    """Without running git, as it is asked every few seconds. Raises OSError if there is none."""
    link = Path(worktree, ".git")
    if link.is_dir():
        return link
    # In a nested repository it may be a pipe.
    with open(link, "rb", opener=lambda path, flags: os.open(path, flags | os.O_NONBLOCK)) as file:
        pointer = os.fsdecode(file.read(LONGEST_POINTER) or b"")
    return Path(worktree, pointer.removeprefix("gitdir: ").rstrip("\r\n"))


def passes_for_bare(folder: str | Path) -> bool:
    """A sandbox cannot fill a plain folder's `.git`, but can lay out a repository beside that."""
    own = Path(folder, ".git")
    return os.path.lexists(Path(folder, "HEAD")) and own.is_dir() and not (own / "HEAD").exists()


def note_untrusted(worktree: str | Path) -> None:
    if not (mark := git_folder(worktree) / MARK).exists():
        mark.touch()


def note_trusted(worktree: str | Path) -> None:
    (git_folder(worktree) / MARK).unlink(missing_ok=True)


def is_untrusted(worktree: str | Path) -> bool:
    with suppress(OSError):
        return (git_folder(worktree) / MARK).exists()
    return False
