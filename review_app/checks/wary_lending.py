"""Lending from a worktree whose sandbox may swap any name for a link at any moment.

No link is followed here. Each is copied as it is, and leads only where the check's own sandbox
lets it. What is too large to copy is opened, and mounted by its descriptor, to be read only.
"""

import os
import resource
import stat
from collections.abc import Collection, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from orca_web.platform.plain_files import FOLDER, opened_folder
from review_app.checks import lending
from sessions_app.git.browsing.reading import read_in
from sessions_app.git.errors import GitError
from sessions_app.processes.sandbox import MOST_MOUNTS, NODE_CACHES

BUILDS = (".next", ".nuxt", ".svelte-kit", ".turbo", ".gradle")


class Loan:
    def __init__(self, worktree: Path, copy: Path, cleanup: ExitStack) -> None:
        self._worktree, self._copy, self._cleanup = worktree, copy, cleanup
        self._room = lending.MOST_BYTES_COPIED
        self._most_open = min(MOST_MOUNTS, resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 2)
        self.opened: dict[str, int] = {}  # what is left to be mounted

    def lend(self, unheld: Sequence[str], private: Collection[Path]) -> None:
        for name in lending.lendable(self._worktree, unheld):
            source, place = self._worktree / name, self._copy / name
            with suppress(OSError, RuntimeError, GitError):  # it has just gone, or changed
                covered = os.path.lexists(place) or any(
                    str(up) in self.opened for up in name.parents
                )
                astray = not place.resolve().is_relative_to(self._copy)
                if covered or astray or any(each.is_relative_to(source) for each in private):
                    continue
                with opened_folder(self._worktree, name.parent.parts) as folder:
                    place.parent.mkdir(parents=True, exist_ok=True)
                    self._lend(folder, name)

    def _lend(self, folder: int, name: Path) -> None:
        source, place = self._worktree / name, self._copy / name
        size = 0 if source.is_symlink() else lending.size_if_small(source)
        if size is not None and size <= self._room:
            self._room -= size
            _copy(folder, name.name, place)
        elif name.name == "node_modules":
            self._lend_packages(folder, name)
        elif not _is_a_build(source):  # which its tool must write to, and can make again
            self._open(folder, name)

    def _lend_packages(self, folder: int, name: Path) -> None:
        """One by one, since Vite and others must make a folder of their own beside them."""
        inner = os.open(name.name, FOLDER, dir_fd=folder)
        self._cleanup.callback(os.close, inner)
        packages = [each for each in os.scandir(inner) if not each.name.startswith(NODE_CACHES)]
        if len(self.opened) + len(packages) > self._most_open:
            self.opened[str(name)] = inner
            return
        (self._copy / name).mkdir()
        for each in packages:
            if each.is_symlink():
                _copy(inner, each.name, self._copy / name / each.name)
            else:
                self._open(inner, name / each.name)

    def _open(self, folder: int, name: Path) -> None:
        descriptor = os.open(name.name, os.O_PATH | os.O_NOFOLLOW, dir_fd=folder)
        self._cleanup.callback(os.close, descriptor)
        if stat.S_IFMT(os.fstat(descriptor).st_mode) in (stat.S_IFDIR, stat.S_IFREG):
            self.opened[str(name)] = descriptor


def _is_a_build(folder: Path) -> bool:
    is_tagged = (folder / "CACHEDIR.TAG").exists() and not (folder / "pyvenv.cfg").exists()
    return is_tagged or folder.name in BUILDS


def _copy(folder: int, name: str, place: Path) -> None:
    status = os.lstat(name, dir_fd=folder)
    if stat.S_ISLNK(status.st_mode):
        place.symlink_to(os.readlink(name, dir_fd=folder))
    elif stat.S_ISREG(status.st_mode):
        place.write_bytes(read_in(folder, name, lending.LARGEST_COPY))
        place.chmod(status.st_mode & 0o777)
        os.utime(place, ns=(status.st_atime_ns, status.st_mtime_ns))
    elif stat.S_ISDIR(status.st_mode):
        place.mkdir()
        inner = os.open(name, FOLDER, dir_fd=folder)
        try:
            for entry in list(os.scandir(inner)):
                _copy(inner, entry.name, place / entry.name)
        finally:
            os.close(inner)
