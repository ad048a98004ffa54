"""Running a command apart from this machine's files and network, with bubblewrap."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from sessions_app.processes.sandbox_remedies import explain, missing
from sessions_app.processes.system_files import ORDINARY_ID, private_settings
from sessions_app.rules.sandbox import Mount

# Root would otherwise keep the right to mount a folder again, writable.
ISOLATION = ("--unshare-all", "--cap-drop", "ALL")
# From a namespace of its own, a program could rename what is guarded by a mount.
NO_NESTING = ("--unshare-user", "--disable-userns")
SYSTEM = [
    Path("/", name) for name in ("usr", "bin", "sbin", "lib", "lib32", "lib64", "etc", "opt", "nix")
]
TEMPORARY = [Path(name) for name in ("/tmp", "/var/tmp", "/run", "/dev/shm")]
NODE_CACHES, MOST_MOUNTS = (".cache", ".vite"), 2000


@dataclass(frozen=True)
class Sandbox:
    """What a command sees: the system's programs, and `copy` where the worktree was.

    A check has a copy of the worktree, and an agent has the worktree itself. All that either can
    write to is on disk, where it can be measured.
    """

    worktree: Path
    copy: Path
    scratch: Path
    toolchains: Collection[Path]  # more folders to read
    home: Path  # which is empty
    hidden: Collection[Path]
    lent: Sequence[str] = ()  # the worktree's own files and folders that show in the copy
    granted: Collection[Path] = ()  # by the user
    mounts: Sequence[Mount] = ()  # in this order, over all the rest
    layered: bool = True  # what is lent or granted can be written to, and the writes are lost
    network: int | None = None  # the pid of the `Loopback` that it shares, if any
    in_terminal: bool = False  # that is all its own, so it may keep it for job control
    opened: Mapping[str, int] = field(default_factory=dict)  # as `lent`, by descriptor, to be read

    def arguments(self, report: int | None = None) -> list[str]:
        """To go before the command's own."""
        worktree, hidden, new_folder = self.worktree, self.hidden, self._new_folder
        words: list[object] = [bubblewrap(), *ISOLATION]
        # In a terminal, what the command has started may outlast it, as it would outside.
        words += [] if self.in_terminal else ["--new-session", "--die-with-parent"]
        if self.network:
            words = [*_entering(self.network), *words, "--share-net", *NO_NESTING]
        words += ["--bind", new_folder(), "/", "--proc", "/proc", "--dev", "/dev"]
        for empty in dict.fromkeys([*TEMPORARY, self.home]):
            words += ["--bind", new_folder(), empty]
        shown: list[Path] = []
        for folder in [*SYSTEM, *sorted({*self.toolchains, *self.granted})]:
            covered = any(folder.is_relative_to(each) for each in [*shown, worktree, *hidden])
            if folder.exists() and not covered:
                shown.append(folder)
                words += self._showing(folder, folder, writable=folder in self.granted)
        words += self._hiding([*hidden, worktree, *private_settings()], shown)
        words += ["--bind", self.copy, worktree]
        for name in self.lent:
            words += self._showing((worktree / name).resolve(), worktree / name, writable=True)
        for name, descriptor in self.opened.items():  # which bubblewrap closes
            words += ["--ro-bind-fd", descriptor, worktree / name]
        for mount in self.mounts:
            # A link that shows already cannot be mounted over, but what it leads to can be shown.
            linked = mount.place.is_symlink() and mount.place.parent in shown
            place = mount.source if linked else mount.place
            words += ["--bind" if mount.writable else "--ro-bind", mount.source, place]
        words += ["--remount-ro", "/dev"]  # which is held in memory
        words += ["--chdir", worktree, *(["--json-status-fd", report] if report else [])]
        return list(map(str, words))

    def _hiding(self, private: Sequence[Path], shown: Sequence[Path]) -> list[object]:
        words: list[object] = []
        outermost = [each for each in private if set(private).isdisjoint(each.parents)]
        for folder in shown:
            real = folder.resolve()
            for path in (each for each in outermost if each.parts[: len(real.parts)] == real.parts):
                place = folder / path.relative_to(real)
                if path.is_dir():
                    words += ["--bind", self._new_folder(), place]
                elif path.exists():
                    words += ["--ro-bind", os.devnull, place]
        return words

    def _showing(self, source: Path, place: Path, *, writable: bool) -> list[object]:
        if writable and self.layered and source.is_dir():
            layer = (self._new_folder(), self._new_folder())
            return ["--overlay-src", source, "--overlay", *layer, place]
        if writable and place.name == "node_modules":
            return self._packages(source, place)
        return ["--ro-bind", source, place]

    def _packages(self, source: Path, place: Path) -> list[object]:
        """One by one, since Vite and others must make a folder of their own beside them."""
        packages = [each for each in source.iterdir() if not each.name.startswith(NODE_CACHES)]
        if len(packages) > MOST_MOUNTS:
            return ["--ro-bind", source, place]
        words: list[object] = ["--bind", self._new_folder(), place]
        for each in packages:
            how = ["--symlink", each.readlink()] if each.is_symlink() else ["--ro-bind", each]
            words += [*how, place / each.name]
        return words

    def _new_folder(self) -> str:
        return tempfile.mkdtemp(dir=self.scratch)


def discard(path: Path) -> None:
    """A sandbox may leave folders that even their owner cannot write to."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    subprocess.run(["chmod", "-R", "u+rwx", path], capture_output=True, check=False)
    shutil.rmtree(path, ignore_errors=True)


def bubblewrap() -> str:
    return shutil.which("bwrap") or "bwrap"


def ordinary_user() -> list[str]:
    """Root without its rights is refused by Claude, and puzzles tar and PostgreSQL."""
    return [] if os.geteuid() else ["--uid", ORDINARY_ID, "--gid", ORDINARY_ID]


def _entering(pid: int) -> list[object]:
    program = shutil.which("nsenter") or "nsenter"
    return [program, "--target", pid, "--user", "--net", "--preserve-credentials"]


def require_sandbox() -> None:
    if lacking := missing("bwrap", "nsenter"):
        raise OSError(lacking)


def sandbox_trouble() -> str:
    """Empty if bubblewrap works here, as a check uses it."""
    if lacking := missing("bwrap"):
        return lacking
    trial = [bubblewrap(), *ISOLATION, "--json-status-fd", "1", "--ro-bind", "/", "/"]
    trial += ["--proc", "/proc", "/bin/sh", "-c", ":"]
    tried = subprocess.run(trial, capture_output=True, text=True, errors="replace", check=False)
    return explain(tried.stderr) if tried.returncode else ""
