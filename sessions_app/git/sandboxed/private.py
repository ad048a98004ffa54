"""Reading and writing a folder whose every entry a sandbox may swap at any moment.

No link is followed, nothing but an ordinary file is read, and whatever is in the way of a write
is replaced.
"""

import errno
import io
import os
import shutil
import stat
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

from orca_web.platform.plain_files import FOLDER, opened_file, opened_folder

LONGEST_TEXT = 64_000_000  # bytes, for `packed-refs`
MOST_NAMES = 100_000
ABANDONED_AFTER = 60  # seconds, for a lock
OURS = "orca-"  # before the name of a file that is being written


class Busy(Exception):
    """A git in the sandbox is changing the same thing."""


class PrivateFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def stamp(self, name: str) -> list[int]:
        """Empty unless it is an ordinary file."""
        with suppress(OSError), self._parent(name) as (folder, last):
            status = os.lstat(last, dir_fd=folder)
            if stat.S_ISREG(status.st_mode):
                return [status.st_ino, status.st_mtime_ns, status.st_size]
        return []

    def has(self, name: str) -> bool:
        with suppress(OSError), self._parent(name) as (folder, last):
            return bool(os.lstat(last, dir_fd=folder))
        return False

    def open(self, name: str) -> IO[bytes]:
        return opened_file(self.path, name)

    def text(self, name: str, longest: int = 4096) -> str:
        """Empty if it cannot be read."""
        with suppress(OSError, ValueError), self.open(name) as file:
            size = min(os.fstat(file.fileno()).st_size, longest)
            return os.fsdecode(file.read(size))
        return ""

    def last_lines(self, name: str, longest: int) -> list[str]:
        """The first may be cut. There are none if it cannot be read."""
        with suppress(OSError, ValueError), self.open(name) as file:
            file.seek(max(0, os.fstat(file.fileno()).st_size - longest))
            return os.fsdecode(file.read(longest)).split("\n")
        return []

    def files_under(self, name: str) -> Iterator[str]:
        waiting, seen = [name], 0
        while waiting and seen < MOST_NAMES:
            parent = waiting.pop()
            with (
                suppress(OSError),
                opened_folder(str(self.path), parent.split("/")) as folder,
                os.scandir(folder) as entries,
            ):
                for entry in entries:
                    if (seen := seen + 1) > MOST_NAMES:
                        return
                    if entry.is_dir(follow_symlinks=False):
                        waiting.append(f"{parent}/{entry.name}")
                    else:
                        yield f"{parent}/{entry.name}"

    def make_folder(self, name: str) -> None:
        with self._parent(f"{name}/", make=True):
            pass

    def write(self, name: str, text: str) -> None:
        with self._parent(name, make=True) as (folder, last):
            _fill(folder, OURS + last, io.BytesIO(os.fsencode(text)))
            _rename(folder, OURS + last, last)

    def copy(self, name: str, source: Path) -> None:
        """It keeps the time, by which git tells which of an index's entries it can trust."""
        with source.open("rb") as content, self._parent(name, make=True) as (folder, last):
            _fill(folder, OURS + last, content, like=os.fstat(content.fileno()))
            _rename(folder, OURS + last, last)

    def link(self, name: str, target: str | Path) -> None:
        with self._parent(name, make=True) as (folder, last):
            _remove(folder, last)
            os.symlink(target, last, dir_fd=folder)

    def remove(self, name: str) -> None:
        with suppress(FileNotFoundError, NotADirectoryError), self._parent(name) as (folder, last):
            _remove(folder, last)

    @contextmanager
    def locked(self, *names: str) -> Iterator[None]:
        """As git locks them. Raises `Busy`."""
        with ExitStack() as held:
            for name in names:
                held.enter_context(self._locked(name))
            yield

    @contextmanager
    def _locked(self, name: str) -> Iterator[None]:
        """Ours is a link, so that one which a killed worker has left is known at once."""
        with self._parent(name, make=True) as (folder, last):
            lock = f"{last}.lock"
            with suppress(FileNotFoundError):
                status = os.lstat(lock, dir_fd=folder)
                if stat.S_ISREG(status.st_mode) and time.time() - status.st_mtime < ABANDONED_AFTER:
                    raise Busy
                _remove(folder, lock)
            try:
                os.symlink(OURS, lock, dir_fd=folder)
            except FileExistsError:
                raise Busy from None
            try:
                yield
            finally:
                _remove(folder, lock)

    @contextmanager
    def _parent(self, name: str, *, make: bool = False) -> Iterator[tuple[int, str]]:
        *parents, last = name.split("/")
        if ".." in (*parents, last):
            raise OSError(errno.EINVAL, "Not a name in a git folder", name)
        folder = os.open(self.path, FOLDER)
        try:
            for each in parents:
                outer, folder = folder, _enter(folder, each, make=make)
                os.close(outer)
            yield folder, last
        finally:
            os.close(folder)


def _enter(folder: int, name: str, *, make: bool) -> int:
    try:
        return os.open(name, FOLDER, dir_fd=folder)
    except (FileNotFoundError, NotADirectoryError):
        if not make:
            raise
    with suppress(FileNotFoundError, IsADirectoryError):
        os.unlink(name, dir_fd=folder)
    with suppress(FileExistsError):
        os.mkdir(name, dir_fd=folder)
    return os.open(name, FOLDER, dir_fd=folder)


def _fill(folder: int, name: str, content: IO[bytes], like: os.stat_result | None = None) -> None:
    _remove(folder, name)
    mode = like.st_mode & 0o755 | 0o600 if like else 0o644
    made = os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode, dir_fd=folder)
    with os.fdopen(made, "wb") as file:
        shutil.copyfileobj(content, file)
        file.flush()
        if like:
            os.utime(made, ns=(like.st_atime_ns, like.st_mtime_ns))


def _rename(folder: int, old: str, new: str) -> None:
    try:
        os.rename(old, new, src_dir_fd=folder, dst_dir_fd=folder)
    except IsADirectoryError:
        _remove(folder, new)
        os.rename(old, new, src_dir_fd=folder, dst_dir_fd=folder)


def _remove(folder: int, name: str) -> None:
    try:
        os.unlink(name, dir_fd=folder)
    except FileNotFoundError:
        pass
    except IsADirectoryError:
        try:
            shutil.rmtree(name, dir_fd=folder)
        except RecursionError:
            raise OSError(errno.ELOOP, "Its folders are nested too deeply", name) from None
