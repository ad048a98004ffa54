"""Running a command apart from this machine's files and network, with bubblewrap."""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

# Root would otherwise keep the right to mount a folder again, writable.
ISOLATION = ("--unshare-all", "--cap-drop", "ALL", "--die-with-parent", "--new-session")
SYSTEM = [
    Path("/", name) for name in ("usr", "bin", "sbin", "lib", "lib32", "lib64", "etc", "opt", "nix")
]
TEMPORARY = [Path(name) for name in ("/tmp", "/var/tmp", "/run", "/dev/shm")]
NODE_CACHES, MOST_MOUNTS = (".cache", ".vite"), 2000


@dataclass(frozen=True)
class Sandbox:
    """What a command sees: the system's programs, and a copy where the worktree was.

    Whatever it can write to lies in `copy` or `scratch`, on disk, where it can be measured.
    """

    worktree: Path
    copy: Path
    scratch: Path
    lent: Sequence[str]  # the worktree's own files and folders that show in the copy
    toolchains: Collection[Path]  # more folders to read
    home: Path  # which is empty
    hidden: Path
    granted: Collection[Path] = ()  # by the user
    elsewhere: Mapping[Path, Path] = field(default_factory=dict)  # to read, by where each shows
    layered: bool = True  # what is lent or granted can be written to, and the writes are lost

    def arguments(self, report: int | None = None) -> list[str]:
        """To go before the command's own."""
        worktree, hidden, new_folder = self.worktree, self.hidden, self._new_folder
        words: list[object] = [shutil.which("bwrap") or "bwrap", *ISOLATION]
        words += ["--bind", new_folder(), "/", "--proc", "/proc", "--dev", "/dev"]
        for empty in dict.fromkeys([*TEMPORARY, self.home]):
            words += ["--bind", new_folder(), empty]
        shown: list[Path] = []
        for folder in [*SYSTEM, *sorted({*self.toolchains, *self.granted})]:
            covered = any(folder.is_relative_to(each) for each in [*shown, worktree, hidden])
            if folder.exists() and not covered:
                shown.append(folder)
                words += self._showing(folder, folder, writable=folder in self.granted)
        for folder in shown:
            for private in (hidden, worktree):
                if private.is_relative_to(folder.resolve()):
                    words += [
                        "--bind",
                        new_folder(),
                        folder / private.relative_to(folder.resolve()),
                    ]
        words += ["--bind", self.copy, worktree]
        for name in self.lent:
            words += self._showing((worktree / name).resolve(), worktree / name, writable=True)
        for place, source in self.elsewhere.items():
            words += self._showing(source, place, writable=False)
        words += ["--remount-ro", "/dev"]  # which is held in memory
        words += ["--chdir", worktree, *(["--json-status-fd", report] if report else [])]
        return list(map(str, words))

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


def sandbox_trouble() -> str:
    """Empty if bubblewrap works here."""
    if sys.platform != "linux":
        return "bubblewrap runs only on Linux."
    if not (program := shutil.which("bwrap")):
        return "bubblewrap is not installed. Install the package `bubblewrap`, and restart Orca."
    trial = [program, *ISOLATION, "--ro-bind", "/", "/", "--proc", "/proc", "/bin/sh", "-c", ":"]
    tried = subprocess.run(trial, capture_output=True, text=True, errors="replace", check=False)
    return f"bubblewrap does not work here: {tried.stderr.strip()}" if tried.returncode else ""
