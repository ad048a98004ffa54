"""The ignored files, such as `.env`, that a repository wants in each new worktree."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from sessions_app.git.command import GitError, git_fields

INCLUDE_FILE = ".worktreeinclude"
PARTIAL_COPY = ".orca-partial-copy"


def included_files(checkout: Path, listed_in: Path | None = None) -> list[Path]:
    """Those that are ignored here, and listed here or in another checkout. They are relative."""
    listing = (listed_in or checkout) / INCLUDE_FILE
    if not listing.is_file():
        return []

    def untracked(*options: str) -> set[str]:
        return set(git_fields(checkout, "ls-files", "-z", "--others", *options))

    listed = untracked("--ignored", f"--exclude-from={listing}")
    not_ignored = untracked("--exclude-standard")
    # Git ends a nested repository's name with a slash, and does not look inside.
    return [Path(name) for name in sorted(listed - not_ignored) if not name.endswith("/")]


def copy_included_files(checkout: Path, worktree: Path) -> None:
    copy_named_files(included_files(checkout), checkout, worktree)


def copy_named_files(files: list[Path], checkout: Path, worktree: Path) -> None:
    for file in files:
        try:
            with suppress(FileNotFoundError):  # a cache file, gone since it was listed
                copy_file(file, checkout, worktree)
        except OSError as error:
            raise GitError(
                "copy_failed",
                f"{str(file)!r} could not be copied to {worktree}: {error.strerror}. "
                f"Mend that, or take it out of {INCLUDE_FILE}.",
            ) from None


def copy_file(file: Path, checkout: Path, worktree: Path) -> None:
    for folder in reversed(file.parents[:-1]):
        target = worktree / folder
        if not os.path.lexists(target):
            target.mkdir(mode=(checkout / folder).stat().st_mode | 0o700)
        elif target.is_symlink() or not target.is_dir():
            return  # this branch has something else there, which may lead outside
    if os.path.lexists(worktree / file):
        return
    # Renamed when whole, or a second try would keep the half that a kill left.
    partial = worktree / PARTIAL_COPY
    partial.unlink(missing_ok=True)
    shutil.copy2(checkout / file, partial, follow_symlinks=False)
    partial.rename(worktree / file)
