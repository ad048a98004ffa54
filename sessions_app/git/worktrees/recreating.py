"""Putting a removed worktree's saved work into a new checkout. Each step can be repeated."""

import filecmp
import os
import shutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePath

from orca_web.platform.english import _
from sessions_app.git.checkout import empty_tree
from sessions_app.git.command import git_fields, nul_ended, run_git
from sessions_app.git.errors import GitError
from sessions_app.git.refs import find_commit
from sessions_app.git.shipping.squashes import contains
from sessions_app.git.snapshots.restoring import restore
from sessions_app.git.snapshots.store import Store
from sessions_app.git.snapshots.taking import Snapshots
from sessions_app.git.trees import (
    SUBMODULE,
    Difference,
    differences_between,
    index_info,
    shown_name,
)
from sessions_app.git.worktrees import saved_work
from sessions_app.git.worktrees.included_files import copy_file
from sessions_app.git.worktrees.removal import Saved

SQLITE_SIDE_FILES = ("-wal", "-shm", "-journal")


@dataclass(frozen=True)
class Uncommitted:
    """What the saved commits add to the worktree's last commit: first the index, then the files."""

    store: Store
    saved: Saved

    def fits(self, commit: str) -> bool:
        """Whether the branch has left alone, since then, every file that this changes."""
        if not self.paths or commit == self.saved.head:
            return True
        moved = {PurePath(each.new.path) for each in self._between(self._head, commit)}
        ours = set(map(PurePath, self.paths))
        return not (moved & _with_folders(ours) or ours & _with_folders(moved))

    def stage(self, worktree: str) -> None:
        if staged := self._between(self._head, self._index):
            blobs = [e.new.blob for e in staged if e.new.exists and e.new.mode != SUBMODULE]
            self.store.objects_in(self.store.common).copy_from(self.store.sources, blobs)
            entries = index_info(sorted((each.new for each in staged), key=lambda e: e.exists))
            run_git(worktree, "update-index", "-z", "--index-info", stdin=entries, write=True)

    def write(self, snapshots: Snapshots) -> None:
        if not self.paths:
            return
        worktree, exact = snapshots.worktree, self.store.has(self.saved.tree)
        tree = self.saved.tree if exact else f"{self._files}^{{tree}}"
        tree = self.store.git("rev-parse", tree).strip()
        # What the saved commit has and its snapshot lacks was not deleted.
        spare = [each.new.path for each in self._between(tree, self._files) if not each.old.exists]
        only = list(map(shown_name, self.paths))
        restore(snapshots, tree, lambda _safety: None, only=only, spare=spare)
        if not exact:
            # These are held as the index had them, which a filter or a line ending may change.
            edited = {each.new.path for each in self._between(self._index, self._files)}
            staged = (each.new for each in self._between(self._head, self._index))
            names = nul_ended(
                each.path for each in staged if each.exists and each.path not in edited
            )
            run_git(worktree, "checkout-index", "-z", "--force", "--stdin", stdin=names, write=True)
        run_git(worktree, "update-index", "-q", "--refresh", write=True, ok_statuses=(0, 1))

    @cached_property
    def paths(self) -> set[str]:
        changed = [*self._between(self._head, self._index), *self._between(self._head, self._files)]
        return {each.new.path for each in changed}

    @cached_property
    def _head(self) -> str:
        return self.saved.head or empty_tree(self.store.common)

    @cached_property
    def _files(self) -> str:
        if not self.saved.ref:
            return self._head
        if commit := saved_work.find(self.store, self.saved.ref):
            return commit
        raise GitError(
            "no_snapshot",
            _("The saved work is no longer in %(saved)s.") % {"saved": self.store.saved},
        )

    @cached_property
    def _index(self) -> str:
        if self._files == self._head:
            return self._head
        parent = ("rev-parse", "--verify", "--quiet", f"{self._files}^")
        return self.store.git(*parent, ok_statuses=(0, 1)).strip() or self._head

    def _between(self, old: str, new: str) -> list[Difference]:
        return [] if old == new else differences_between(self.store.everything, old, new)


def is_same_branch(repository: str, branch: str, head: str) -> bool:
    """Whether it once stood at `head`, and is not another that has been given its name."""
    tip = find_commit(repository, f"refs/heads/{branch}")
    if not tip or contains(repository, tip, head):
        return bool(tip)
    return head in run_git(repository, "rev-list", "--walk-reflogs", f"refs/heads/{branch}", "--")


def put_back_ignored_files(saved: Path, worktree: Path) -> list[str]:
    """What they replace is moved beside the saved folder. Returns those that have no place now."""
    listing = [line.split("\t", 1) for line in git_fields(worktree, "ls-files", "-z", "--stage")]
    # A submodule cannot be checked out into a folder that has something in it.
    barred = {
        Path(name)
        for entry, name in listing
        if not (entry.startswith(SUBMODULE) and (worktree / name / ".git").exists())
    }
    left, replaced = [], saved.with_name(f"{saved.name}-replaced")
    for parent, folders, files in os.walk(saved):
        for source in (Path(parent, name) for name in folders + files):
            name, is_folder = source.relative_to(saved), source.is_dir() and not source.is_symlink()
            if not barred.isdisjoint([name, *name.parents]) or _lacks_folder(worktree, name):
                left += [] if is_folder else [str(name)]
            elif is_folder:
                if not os.path.lexists(worktree / name):
                    (worktree / name).mkdir(mode=source.stat().st_mode)
            elif not _is_same(source, worktree / name):
                # Beside another database's side files, SQLite would damage this one.
                sides = (Path(f"{name}{ending}") for ending in SQLITE_SIDE_FILES)
                for other in (name, *(s for s in sides if not os.path.lexists(saved / s))):
                    _move(worktree, other, replaced)
                copy_file(name, saved, worktree)
    return left


def _with_folders(paths: set[PurePath]) -> set[PurePath]:
    return paths | {folder for path in paths for folder in path.parents}


def _is_same(source: Path, target: Path) -> bool:
    if source.is_symlink() or target.is_symlink():
        return (
            source.is_symlink() and target.is_symlink() and source.readlink() == target.readlink()
        )
    return target.is_file() and filecmp.cmp(source, target)


def _lacks_folder(worktree: Path, name: Path) -> bool:
    """Whether a link or a file stands where one of its folders should be."""
    folders = (worktree / folder for folder in name.parents[:-1])
    return any(folder.is_symlink() or not folder.is_dir() for folder in folders)


def _move(worktree: Path, name: Path, to: Path) -> None:
    if os.path.lexists(worktree / name):
        to.mkdir(mode=0o700, exist_ok=True)
        (to / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(worktree / name, to / name)
