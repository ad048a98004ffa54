"""Running a command apart from this machine's files and network, with bubblewrap."""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

# Root would otherwise keep the right to mount a folder again, writable.
ISOLATION = ("--unshare-all", "--cap-drop", "ALL", "--die-with-parent", "--new-session")
SYSTEM = [
    Path("/", name) for name in ("usr", "bin", "sbin", "lib", "lib32", "lib64", "etc", "opt", "nix")
]
TEMPORARY = [Path(name) for name in ("/tmp", "/var/tmp", "/run", "/dev/shm")]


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
    layered: bool = True  # what is lent can be written to, and the writes are lost

    def arguments(self, report: int | None = None) -> list[str]:
        """To go before the command's own."""
        worktree, hidden, new_folder = self.worktree, self.hidden, self._new_folder
        words: list[object] = [shutil.which("bwrap") or "bwrap", *ISOLATION]
        words += ["--bind", new_folder(), "/", "--proc", "/proc", "--dev", "/dev"]
        for empty in dict.fromkeys([*TEMPORARY, self.home]):
            words += ["--bind", new_folder(), empty]
        shown: list[Path] = []
        for folder in [*SYSTEM, *sorted(self.toolchains)]:
            covered = any(folder.is_relative_to(each) for each in [*shown, worktree, hidden])
            if folder.exists() and not covered:
                shown.append(folder)
                words += ["--ro-bind", folder, folder]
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
            source, place = (worktree / name).resolve(), worktree / name
            if self.layered and source.is_dir():
                words += ["--overlay-src", source, "--overlay", new_folder(), new_folder(), place]
            else:
                words += ["--ro-bind", source, place]
        words += ["--remount-ro", "/dev"]  # which is held in memory
        words += ["--chdir", worktree, *(["--json-status-fd", report] if report else [])]
        return list(map(str, words))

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
