"""A checkout of Orca's own, made as a new worktree would be, and then thrown away."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sessions_app.git.command import git_fields, run_git
from sessions_app.git.encryption import share_key
from sessions_app.git.trees import SUBMODULE
from sessions_app.git.worktree_list import find_listed, list_worktrees, temporary_lock
from sessions_app.git.worktrees.included_files import copy_included_files
from sessions_app.git.worktrees.removal import delete_folder


@contextmanager
def temporary_checkout(repository: str, folder: Path, commit: str, tree: str) -> Iterator[None]:
    """Its HEAD is `commit`, and its files are those of `tree`."""
    _remove(repository, folder)
    adding = ("worktree", "add", "--quiet", "--detach", "--no-checkout")
    locked = ("--lock", "--reason", temporary_lock())
    try:
        run_git(repository, *adding, *locked, names=[str(folder), commit], write=True)
        share_key(folder)
        run_git(folder, "read-tree", "--reset", "-u", "--no-recurse-submodules", tree, write=True)
        if not list_worktrees(repository)[0].bare:
            copy_included_files(Path(repository), folder)
        yield
    finally:
        _remove(repository, folder)


def remove_leftovers(repository: str) -> None:
    """Those of an earlier try of this job."""
    for each in list_worktrees(repository):
        if each.lock_reason == temporary_lock():
            _remove(repository, each.path)


def unversioned(folder: Path) -> list[str]:
    """Its submodules, and what git neither tracks nor ignores."""
    others = git_fields(folder, "ls-files", "-z", "--others", "--exclude-standard", "--directory")
    entries = git_fields(folder, "ls-files", "-z", "--stage")
    return [*others, *(each.partition("\t")[2] for each in entries if each.startswith(SUBMODULE))]


def _remove(repository: str, folder: Path) -> None:
    delete_folder(folder)
    if find_listed(repository, folder):
        removing = ("worktree", "remove", "--force", "--force")  # the second overrides the lock
        run_git(repository, *removing, names=[str(folder)], write=True)
