"""What a check sees: a copy of the snapshot where the worktree was, and the project's tools."""

import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

from sessions_app.git.command import git_fields
from sessions_app.sandbox import ISOLATION

SYSTEM = [
    Path("/", name) for name in ("usr", "bin", "sbin", "lib", "lib32", "lib64", "etc", "opt", "nix")
]
LARGEST_COPY = 10_000_000  # bytes


def lend_ignored(worktree: Path, copy: Path, unheld: Sequence[str], hidden: Path) -> list[str]:
    """Gives the copy the small files that a snapshot leaves out. Returns what must be mounted."""
    listing = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    mounts: list[str] = []
    for name in sorted({each.rstrip("/") for each in [*git_fields(worktree, *listing), *unheld]}):
        source, place = worktree / name, copy / name
        real = source.resolve()
        if (
            source.name == "__pycache__"
            or not real.exists()
            or place.exists()
            or place.is_symlink()
        ):
            continue
        # A link may lead anywhere, and so may a folder of the snapshot that was a link back then.
        astray = not place.resolve().is_relative_to(copy) or real.is_relative_to(hidden)
        if astray or any(each.is_relative_to(real) for each in (hidden, worktree)):
            continue
        if any(Path(name).is_relative_to(each) for each in mounts[-1:]):
            continue
        place.parent.mkdir(parents=True, exist_ok=True)
        if real.is_file() and real.stat().st_size <= LARGEST_COPY:
            shutil.copy2(real, place)
        elif real.is_file() or real.is_dir():
            mounts.append(name)
    return mounts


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
    for empty in dict.fromkeys([Path("/tmp"), Path("/run"), home]):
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
