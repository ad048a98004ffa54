"""The ignored files, such as `.env`, that a repository wants in each new worktree."""

import os
import shutil
import stat
from contextlib import suppress
from pathlib import Path

from orca_web.platform.english import _
from orca_web.platform.plain_files import opened_file, opened_folder
from sessions_app.git.command import git_fields
from sessions_app.git.errors import GitError
from sessions_app.git.placeholders import stand_ins
from sessions_app.git.untrusted import is_untrusted

INCLUDE_FILE = ".worktreeinclude"
PARTIAL_COPY = ".orca-partial-copy"


def included_files(checkout: Path, listed_in: Path | None = None) -> list[Path]:
    """Those that are ignored here, and listed here or in another checkout. They are relative."""
    listing = (listed_in or checkout) / INCLUDE_FILE
    if not listing.is_file() or (listing.is_symlink() and is_untrusted(listing.parent)):
        return []

    def untracked(*options: str) -> set[str]:
        return set(git_fields(checkout, "ls-files", "-z", "--others", *options))

    listed = untracked("--ignored", f"--exclude-from={listing}")
    not_ignored = untracked("--exclude-standard")
    # Git ends a nested repository's name with a slash, and does not look inside.
    return [Path(name) for name in sorted(listed - not_ignored) if not name.endswith("/")]


def copy_included_files(checkout: Path, worktree: Path) -> None:
    copy_named_files(included_files(checkout), checkout, worktree)


def carry_included_files(source: Path, worktree: Path, also_listed_in: Path) -> None:
    """From another worktree, whose own branch may lack the list."""
    listed = {*included_files(source), *included_files(source, also_listed_in)}
    unreal = stand_ins(source)
    copy_named_files(sorted(f for f in listed if f.parts[0] not in unreal), source, worktree)


def copy_named_files(files: list[Path], checkout: Path, worktree: Path) -> None:
    for file in files:
        try:
            with suppress(FileNotFoundError):  # a cache file, gone since it was listed
                copy_file(file, checkout, worktree)
        except OSError as error:
            raise GitError(
                "copy_failed",
                _(
                    "%(file)s could not be copied to %(worktree)s: %(cause)s. Fix that, or take "
                    "it out of %(include_file)s."
                )
                % {
                    "file": f"{str(file)!r}",
                    "worktree": worktree,
                    "cause": error.strerror,
                    "include_file": INCLUDE_FILE,
                },
            ) from None


def copy_file(file: Path, checkout: Path, worktree: Path) -> None:
    """It follows no link on either side, where a sandbox may be swapping one in."""
    for folder in reversed(file.parents[:-1]):
        target = worktree / folder
        if not os.path.lexists(target):
            with opened_folder(worktree, folder.parent.parts) as parent:
                os.mkdir(folder.name, (checkout / folder).stat().st_mode | 0o700, dir_fd=parent)
        elif target.is_symlink() or not target.is_dir():
            return  # this branch has something else there, which may lead outside
    if os.path.lexists(worktree / file):
        return
    # Renamed when whole, or a second try would keep the half that a kill left.
    partial = worktree / PARTIAL_COPY
    partial.unlink(missing_ok=True)
    if (checkout / file).is_symlink():
        partial.symlink_to((checkout / file).readlink())
    else:
        with opened_file(checkout, str(file)) as source, partial.open("xb") as copy:
            status = os.fstat(source.fileno())
            os.fchmod(copy.fileno(), stat.S_IMODE(status.st_mode))
            shutil.copyfileobj(source, copy)
            copy.flush()
            os.utime(copy.fileno(), ns=(status.st_atime_ns, status.st_mtime_ns))
    with opened_folder(worktree, file.parent.parts) as parent:
        os.rename(partial, file.name, dst_dir_fd=parent)
