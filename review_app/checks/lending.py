"""Giving a check's copy what a snapshot leaves out: installed dependencies, builds, submodules."""

import os
import shutil
from collections.abc import Container, Sequence
from contextlib import suppress
from pathlib import Path

from review_app.rules.suite import CODE, is_control, is_test, is_test_code
from sessions_app.git.command import git_fields

# What is small is copied, since a mounted folder cannot be removed, as a build's clean-up may want.
LARGEST_COPY, MOST_FILES_IN_A_COPY = 20_000_000, 500
MOST_BYTES_COPIED = 200_000_000
IGNORED = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")


def lend(worktree: Path, copy: Path, unheld: Sequence[str], hidden: Path) -> list[str]:
    """Returns what is left to be mounted."""
    mounts: list[str] = []
    room = MOST_BYTES_COPIED
    for name in lendable(worktree, unheld):
        source, place = worktree / name, copy / name
        covered = any(name.is_relative_to(each) for each in mounts[-1:]) or os.path.lexists(place)
        # One that cannot be read, or has just gone, is as missing for the check as for the user.
        with suppress(OSError, RuntimeError):
            real = source.resolve(strict=True)
            # A link may lead anywhere, and so may a folder that was a link in the snapshot.
            astray = not place.resolve().is_relative_to(copy) or real.is_relative_to(hidden)
            too_wide = any(each.is_relative_to(real) for each in (hidden, worktree))
            if covered or astray or too_wide:
                continue
            place.parent.mkdir(parents=True, exist_ok=True)
            if source.is_symlink() and real.is_relative_to(worktree):  # or it would show live code
                place.symlink_to(os.path.relpath(real, source.parent))
            elif (size := size_if_small(real)) is not None and size <= room:
                room -= size
                _copy(real, place)
            elif real.is_file() or real.is_dir():
                mounts.append(str(name))
    return mounts


def lendable(worktree: Path, unheld: Sequence[str]) -> list[Path]:
    names = set(map(Path, [*git_fields(worktree, *IGNORED), *unheld]))
    return sorted(name for name in names if name.name != "__pycache__")


def take_back_tests(
    worktree: Path, copy: Path, own: Container[str], written_since: float
) -> list[str]:
    """Ignored ones that are new. Such a file could switch the tests off, and be in no diff.

    `own` has the files of the tree itself.
    """
    taken = []
    for name in (each.rstrip("/") for each in git_fields(worktree, *IGNORED)):
        suspects = [name] if is_control(name) or is_test_code(name) else []
        if not (copy / name).is_symlink() and not (copy / name / "pyvenv.cfg").exists():
            inside = (copy / name).rglob("*" if is_test(f"{name}/any") else "conftest.py")
            suspects += (str(each.relative_to(copy)) for each in inside if each.suffix in CODE)
        for path in (each for each in suspects if each not in own):
            with suppress(OSError):
                is_ours = (copy / path).parent.resolve().is_relative_to(copy)
                if is_ours and (worktree / path).lstat().st_ctime > written_since:
                    (copy / path).unlink()
                    taken.append(path)
    return taken


def size_if_small(path: Path) -> int | None:
    sizes = [path.stat().st_size]
    for folder, folders, files in os.walk(path):
        sizes += (Path(folder, name).lstat().st_size for name in [*folders, *files])
        if len(sizes) > MOST_FILES_IN_A_COPY:
            return None
    return sum(sizes) if sum(sizes) <= LARGEST_COPY else None


def _copy(source: Path, place: Path) -> None:
    if source.is_dir():
        shutil.copytree(source, place, symlinks=True)
    elif source.is_file():
        shutil.copy2(source, place)
