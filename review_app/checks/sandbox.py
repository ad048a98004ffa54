"""What a check sees: a copy of the snapshot where the worktree was, and the project's tools."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from sessions_app.sandbox import ISOLATION

SYSTEM = [
    Path("/", name) for name in ("usr", "bin", "sbin", "lib", "lib32", "lib64", "etc", "opt", "nix")
]


def arguments(
    worktree: Path,
    copy: Path,
    lent: Sequence[str],
    toolchains: Iterable[Path],
    home: Path,
    hidden: Path,
    *,
    layered: bool,
) -> list[str]:
    """For bubblewrap. With `layered`, what is lent can be written to, and the writes are lost."""
    words: list[str | Path] = [*ISOLATION, "--proc", "/proc", "--dev", "/dev"]
    for empty in dict.fromkeys([Path("/tmp"), Path("/var/tmp"), Path("/run"), home]):
        words += ["--tmpfs", empty]
    shown: list[Path] = []
    for folder in [*SYSTEM, *sorted(toolchains)]:
        covered = any(folder.is_relative_to(each) for each in [*shown, worktree, hidden])
        if folder.exists() and not covered:
            shown.append(folder)
            words += ["--ro-bind", folder, folder]
    for folder in shown:
        for private in (hidden, worktree):
            if private.is_relative_to(folder.resolve()):
                words += ["--tmpfs", folder / private.relative_to(folder.resolve())]
    words += ["--bind", copy, worktree]
    for name in lent:
        source = (worktree / name).resolve()
        if layered and source.is_dir():
            words += ["--overlay-src", source, "--tmp-overlay", worktree / name]
        else:
            words += ["--ro-bind", source, worktree / name]
    return list(map(str, words))
