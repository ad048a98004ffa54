"""Seeing that the user's hooks run in every worktree.

A relative `core.hooksPath` is looked up in each checkout. Husky and its like keep that folder out
of git, so a new worktree lacks it, and git would pass over the hooks without a word.
"""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from orca_web.platform.english import _
from sessions_app.git.command import git_fields, git_line, run_git
from sessions_app.git.encryption import share_key
from sessions_app.git.errors import GitError
from sessions_app.git.process import Stop
from sessions_app.git.worktree_list import list_worktrees, temporary_lock
from sessions_app.git.worktrees.included_files import copy_named_files

HUSKY_STUBS = "_"  # it has a stub for every hook, which runs the script of that name beside it


def copy_hooks(worktree: str | Path) -> None:
    """The files of the hooks' folder that git ignores, from the main checkout."""
    folder = _relative_folder(worktree)
    if folder is None or ".." in folder.parts or ".git" in folder.parts or not folder.parts:
        return
    main = list_worktrees(worktree)[0]
    if not (main.bare or main.missing) and (main.path / folder).is_dir():
        names = _ignored(main.path, "--", f":(literal){folder}")
        # A folder that is there already may hold another version of the tool.
        lacking = {Path(n).parent for n in names if not Path(worktree, n).parent.exists()}
        copy_named_files(
            [Path(n) for n in names if Path(n).parent in lacking], main.path, Path(worktree)
        )


def require_hooks(worktree: str) -> None:
    folder = _relative_folder(worktree)
    if folder is None:
        return
    copy_hooks(worktree)
    if Path(worktree, folder).is_dir():
        return
    # A folder that another branch tracks is simply not on this one.
    expected = folder.name == HUSKY_STUBS and Path(worktree, folder.parent).is_dir()
    if expected or any(_has_untracked(e.path, folder) for e in list_worktrees(worktree)):
        raise GitError(
            "hooks_missing",
            _(
                "Git looks for this repository's hooks in %(folder)s, which this worktree "
                "lacks, so they would not run. Install them here (for husky, with `npm "
                "install`), or make `core.hooksPath` an absolute path."
            )
            % {"folder": folder},
        )


def has_hook(worktree: str, name: str) -> bool:
    where = ("rev-parse", "--git-path", f"hooks/{name}")
    # Not a read, which would switch the hooks off.
    hook = Path(worktree, git_line(worktree, *where, write=True))
    idle_stub = hook.parent.name == HUSKY_STUBS and not (hook.parent.parent / name).exists()
    return os.access(hook, os.X_OK) and not idle_stub


def run_hook(folder: str | Path, name: str, *arguments: str, stop: Stop | None) -> None:
    try:
        running = ("hook", "run", "--ignore-missing", name, "--", *arguments)
        run_git(folder, *running, write=True, stop=stop)
    except GitError as error:
        if error.code != "git_failed":
            raise
        reason = error.message.partition(f"{folder}: ")[2]
        raise GitError(
            "hook_failed",
            _("The %(name)s hook refused this: %(reason)s") % {"name": name, "reason": reason},
        ) from None


def vetted_message(worktree: str, message: str, source: str, stop: Stop | None) -> str:
    """As the hooks for a commit's message leave it."""
    with tempfile.TemporaryDirectory(prefix="orca-message-") as folder:
        file = Path(folder, "COMMIT_EDITMSG")
        file.write_bytes(os.fsencode(f"{message}\n"))
        run_hook(worktree, "prepare-commit-msg", str(file), source, stop=stop)
        run_hook(worktree, "commit-msg", str(file), stop=stop)
        return os.fsdecode(file.read_bytes())


@contextmanager
def staged_apart(worktree: str, head: str, tree: str) -> Iterator[Path]:
    """A checkout for a hook to judge `tree` in. It borrows the tools that `worktree` ignores."""
    with tempfile.TemporaryDirectory(prefix="orca-merge-") as parent:
        folder = Path(parent, Path(parent).name)
        adding = ("worktree", "add", "--quiet", "--detach", "--no-checkout")
        locked = ("--lock", "--reason", temporary_lock())
        run_git(worktree, *adding, *locked, names=[str(folder), head], write=True)
        try:
            share_key(folder)
            run_git(
                folder, "read-tree", "--reset", "-u", "--no-recurse-submodules", tree, write=True
            )
            for name in _ignored(Path(worktree), "--directory"):
                with suppress(OSError):  # the merge has a file there, or lacks its folder
                    if (folder / name).parent.resolve().is_relative_to(folder.resolve()):
                        (folder / name).symlink_to(Path(worktree, name))
            yield folder
        finally:
            with suppress(GitError):
                removing = (
                    "worktree",
                    "remove",
                    "--force",
                    "--force",
                )  # the second is for the lock
                run_git(worktree, *removing, names=[str(folder)], write=True)


def _relative_folder(worktree: str | Path) -> Path | None:
    asking = ("config", "--get", "--type=path", "core.hooksPath")
    # Not a read, which would switch the hooks off.
    folder = git_line(worktree, *asking, ok_statuses=(0, 1), write=True)
    return Path(folder) if folder and not Path(folder).is_absolute() else None


def _ignored(checkout: Path, *options: str) -> list[str]:
    listing = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard")
    return git_fields(checkout, *listing, *options)


def _has_untracked(checkout: Path, folder: Path) -> bool:
    hooks = (file for file in (checkout / folder).glob("*") if file.suffix != ".sample")
    if not any(os.access(hook, os.X_OK) for hook in hooks):
        return False
    outside = ".." in folder.parts or ".git" in folder.parts
    return outside or not git_fields(checkout, "ls-files", "-z", "--", f":(literal){folder}")
