"""Removing a worktree, in steps that can each be repeated after a kill.

The folder is renamed before anything in it is deleted. So at its own path it is always whole,
and under the other name it has always been saved.
"""

import os
import shutil
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from sessions_app.git import saved_work
from sessions_app.git.changes import uncommitted
from sessions_app.git.command import git_fields, git_line, nul_ended, run_git
from sessions_app.git.included_files import copy_included_files
from sessions_app.git.refs import find_commit
from sessions_app.git.snapshots import Snapshots
from sessions_app.git.store import Store
from sessions_app.git.trees import SUBMODULE, read_raw, scratch_index
from sessions_app.git.unsaved_work import hidden_edits, staged_paths
from sessions_app.git.worktree_list import find_listed

SAVER = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in {"NAME": "Orca", "EMAIL": "orca@localhost"}.items()
}


@dataclass(frozen=True)
class Saved:
    branch: str = ""
    head: str = ""
    tree: str = ""
    ref: str = ""  # only if there was work that no branch holds
    command: str = ""  # gets that ref as a branch
    folder: str = ""  # only if there were ignored files to keep


def save(repository: str, snapshots: Snapshots, place: Path, *, dirty: bool) -> Saved:
    """`place` is for the ignored files, and also gives the ref its name."""
    path = Path(snapshots.worktree)
    listed = find_listed(repository, path)
    if listed is None:
        return Saved()
    store = Store(repository, snapshots.stores)
    head, tree = listed.head if listed.head.strip("0") else "", ""
    commit = head if not listed.branch else ""
    if not listed.missing:
        large = set(snapshots.take().left_out)
        if large:
            changed = {file.path for file in uncommitted(str(path))}
            large -= set(git_fields(path, "ls-files", "-z")) - changed
        tree = snapshots.take("safety", large).tree
        shutil.rmtree(place, ignore_errors=True)  # an earlier try's, which may be out of date
        place.mkdir(parents=True, mode=0o700)
        for listed_in in (path, Path(repository)):
            copy_included_files(path, place, listed_in)
        with suppress(OSError):
            place.rmdir()
    if dirty:
        commit = _commit_work(path, store, head, tree)
    saved = Saved(listed.branch, head, tree, folder=str(place) if place.exists() else "")
    return _keep(store, saved, place.name, commit) if commit else saved


def beyond_snapshot(store: Store, saved: Saved) -> list[str]:
    """What the saved commit has and the snapshot lacks, and so was not deleted."""
    listing = ("diff-tree", "-r", "-z", "--name-only", "--diff-filter=A")
    return store.git(*listing, saved.tree, saved_work.find(store, saved.ref) or "").split("\0")[:-1]


def set_aside(repository: str, worktree: str, aside: Path) -> None:
    listed = find_listed(repository, Path(worktree))
    # A folder that is no longer a worktree has not been saved, and is not ours to delete.
    if listed and not listed.missing:
        listed.path.rename(aside)


def forget(repository: str, worktree: str) -> None:
    """Drop git's record of a worktree whose folder is gone."""
    if find_listed(repository, Path(worktree)) and not os.path.lexists(worktree):
        run_git(repository, "worktree", "remove", "--force", names=[worktree], write=True)


def delete_folder(aside: Path) -> None:
    for parent, folders, _files in os.walk(aside):
        # Some package managers make their folders read-only.
        for folder in (Path(parent, name) for name in folders):
            if not folder.is_symlink():
                with suppress(OSError):
                    folder.chmod(0o700)
    if aside.exists():
        shutil.rmtree(aside)


def delete_branch(repository: str, store: Store, saved: Saved, name: str) -> Saved:
    """Its commits are kept, if no other branch has them."""
    others = ("--not", f"--exclude={saved.branch}", "--branches", "--remotes")
    if not saved.ref and run_git(
        repository, "rev-list", "--max-count=1", saved.head, *others, "--"
    ):
        saved = _keep(store, saved, name, saved.head)
    if find_commit(repository, f"refs/heads/{saved.branch}") == saved.head:
        run_git(repository, "branch", "--delete", "--force", names=[saved.branch], write=True)
    return saved


def _commit_work(path: Path, store: Store, head: str, snapshot: str) -> str:
    """A commit of the files, after one of the index if something is staged."""
    listing = (line.split("\t", 1) for line in git_fields(path, "ls-files", "-z", "--stage"))
    staged = {name: entry for entry, name in listing if entry.endswith(" 0")}
    commit = head
    if staged_paths(str(path)):
        commit = _commit(
            path, store, commit, "Staged", [f"{e}\t{name}" for name, e in staged.items()]
        )
    # The snapshot gives only what differs: it has no submodules, and converts no line ends.
    differences, _ = read_raw(git_fields(path, "diff-files", "-z", "--raw"))
    for each in differences:
        if each.new.mode != SUBMODULE:
            staged.pop(each.new.path, None)
    for name in hidden_edits(str(path)):
        staged.pop(name, None)
    held = git_fields(path, "ls-tree", "-r", "-z", snapshot, variables=store.variables)
    entries = [f"{entry}\t{name}" for name, entry in staged.items()]
    entries += [entry for entry in held if entry.partition("\t")[2] not in staged]
    return _commit(path, store, commit, "Uncommitted", entries)


def _commit(path: Path, store: Store, parent: str, what: str, entries: list[str]) -> str:
    with scratch_index() as index:
        filling = ("update-index", "-z", "--add", "--replace", "--index-info")
        run_git(path, *filling, stdin=nul_ended(entries), variables=index)
        tree = git_line(path, "write-tree", "--missing-ok", variables=index | store.variables)
    parents, words = ("-p", parent) if parent else (), f"{what} work in {path.name}"
    return git_line(
        path, "commit-tree", *parents, tree, stdin=words, variables=SAVER | store.variables
    )


def _keep(store: Store, saved: Saved, name: str, commit: str) -> Saved:
    ref = saved_work.keep(store, name, commit, saved.branch, [saved.tree] if saved.tree else [])
    return replace(saved, ref=ref, command=saved_work.command(store, ref))
