"""What a check sees: a copy of the snapshot where the worktree was, and the project's tools."""

import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from sessions_app.sandbox import ISOLATION

SYSTEM = [
    Path("/", name) for name in ("usr", "bin", "sbin", "lib", "lib32", "lib64", "etc", "opt", "nix")
]
TEMPORARY = [Path(name) for name in ("/tmp", "/var/tmp", "/run", "/dev/shm")]


def arguments(
    worktree: Path,
    copy: Path,
    scratch: Path,
    lent: Sequence[str],
    toolchains: Iterable[Path],
    home: Path,
    hidden: Path,
    *,
    layered: bool,
) -> list[str]:
    """For bubblewrap. With `layered`, what is lent can be written to, and the writes are lost.

    Whatever can be written to lies in `copy` or `scratch`, on disk, where it can be measured.
    """

    def new_folder() -> str:
        return tempfile.mkdtemp(dir=scratch)

    words: list[str | Path] = [*ISOLATION, "--bind", new_folder(), "/"]
    words += ["--proc", "/proc", "--dev", "/dev"]
    for empty in dict.fromkeys([*TEMPORARY, home]):
        words += ["--bind", new_folder(), empty]
    shown: list[Path] = []
    for folder in [*SYSTEM, *sorted(toolchains)]:
        covered = any(folder.is_relative_to(each) for each in [*shown, worktree, hidden])
        if folder.exists() and not covered:
            shown.append(folder)
            words += ["--ro-bind", folder, folder]
    for folder in shown:
        for private in (hidden, worktree):
            if private.is_relative_to(folder.resolve()):
                words += ["--bind", new_folder(), folder / private.relative_to(folder.resolve())]
    words += ["--bind", copy, worktree]
    for name in lent:
        source = (worktree / name).resolve()
        if layered and source.is_dir():
            words += [
                "--overlay-src",
                source,
                "--overlay",
                new_folder(),
                new_folder(),
                worktree / name,
            ]
        else:
            words += ["--ro-bind", source, worktree / name]
    words += ["--remount-ro", "/dev"]  # which is held in memory
    return list(map(str, words))
