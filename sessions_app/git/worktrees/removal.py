"""Removing a worktree, in steps that can each be repeated after a kill.

The folder is renamed before anything in it is deleted. So at its own path it is always whole,
and under the other name it has always been saved.
"""

import os
import shutil
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from sessions_app.git.changes import uncommitted
from sessions_app.git.command import git_fields, git_line, nul_ended, run_git
from sessions_app.git.refs import find_commit
from sessions_app.git.snapshots.store import Store
from sessions_app.git.snapshots.taking import Snapshot, Snapshots
from sessions_app.git.trees import SUBMODULE, read_raw, scratch_index
from sessions_app.git.worktree_list import find_listed, record_of
from sessions_app.git.worktrees import saved_work
from sessions_app.git.worktrees.ignored_files import save_ignored_files
from sessions_app.git.worktrees.unsaved_work import hidden_edits, staged_paths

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
    if listed.missing:
        commit = _commit_stranded_index(path, store, head) or commit
    else:
        tree = snapshots.take("safety", _unheld_work(path, snapshots.take())).tree
        delete_folder(place)  # an earlier try's, which may be out of date
        save_ignored_files(path, place, listed_in=[path, Path(repository)])
    if dirty:
        commit = _commit_work(path, store, head, tree)
    saved = Saved(listed.branch, head, tree, folder=str(place) if place.exists() else "")
    return _keep(store, saved, place.name, commit) if commit else saved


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


def _unheld_work(path: Path, snapshot: Snapshot) -> set[str]:
    """The work that a snapshot leaves out unless it is told to hold it."""
    unheld = set(snapshot.left_out)
    if unheld:
        changed = {file.path for file in uncommitted(str(path))}
        unheld -= set(git_fields(path, "ls-files", "-z")) - changed
    # Git goes on tracking a folder in which someone has since run `git init`.
    if nested := tuple(f"{folder}/" for folder in snapshot.nested):
        listed = git_fields(path, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
        unheld |= {name for name in listed if name.startswith(nested)}
    return unheld


def _commit_work(path: Path, store: Store, head: str, snapshot: str) -> str:
    """A commit of the files, after one of the index if something is staged."""
    staged, commit = _index_entries(path), head
    differences, _ = read_raw(git_fields(path, "diff-files", "-z", "--raw"))
    for each in differences:
        if not each.old.exists and staged.get(each.new.path, "").split(" ")[-1] == "0":
            del staged[each.new.path]  # added with --intent-to-add, so it has no content yet
    if staged_paths(str(path)):
        commit = _commit(path, store, commit, "Staged", _as_lines(staged))
    # The snapshot gives only what differs: it has no submodules, and converts no line ends.
    for each in differences:
        if each.new.mode != SUBMODULE:
            staged.pop(each.new.path, None)
    for name in hidden_edits(str(path)):
        staged.pop(name, None)
    held = git_fields(path, "ls-tree", "-r", "-z", snapshot, variables=store.variables)
    entries = _as_lines(staged)
    entries += [entry for entry in held if entry.partition("\t")[2] not in staged]
    return _commit(path, store, commit, "Uncommitted", entries)


def _commit_stranded_index(missing: Path, store: Store, head: str) -> str:
    """What was staged in a folder that has vanished is still in git's record of it."""
    record = record_of(store.common, missing)
    if not (record and head and (record / "index").exists()):
        return ""
    index = {"GIT_INDEX_FILE": str(record / "index")}
    asking = ("diff-index", "-z", "--cached", "--ita-invisible-in-index", "--raw", head, "--")
    differences, _ = read_raw(git_fields(store.common, *asking, variables=index))
    if not differences:
        return ""
    entries = git_fields(store.common, "ls-tree", "-r", "-z", head)
    entries += [f"{e.new.mode} {e.new.blob}\t{e.new.path}" for e in differences]
    staged = _commit(missing, store, head, "Staged", entries)
    return _commit(missing, store, staged, "Uncommitted", entries)


def _index_entries(path: Path) -> dict[str, str]:
    """Each is a mode, a blob and a stage. Of a file in conflict, it is this branch's side."""
    listing = (line.split("\t", 1) for line in git_fields(path, "ls-files", "-z", "--stage"))
    return {name: entry for entry, name in listing if entry.endswith((" 0", " 2"))}


def _as_lines(entries: dict[str, str]) -> list[str]:
    return [f"{entry.rpartition(' ')[0]}\t{name}" for name, entry in entries.items()]


def _commit(path: Path, store: Store, parent: str, what: str, entries: list[str]) -> str:
    with scratch_index() as index:
        filling = ("update-index", "-z", "--add", "--replace", "--index-info")
        there = index | store.variables
        run_git(store.common, *filling, stdin=nul_ended(entries), variables=there)
        tree = git_line(store.common, "write-tree", "--missing-ok", variables=there)
    parents, words = ("-p", parent) if parent else (), f"{what} work in {path.name}"
    saver = SAVER | store.variables
    return git_line(store.common, "commit-tree", *parents, tree, stdin=words, variables=saver)


def _keep(store: Store, saved: Saved, name: str, commit: str) -> Saved:
    ref = saved_work.keep(store, name, commit, saved.branch, [saved.tree] if saved.tree else [])
    return replace(saved, ref=ref, command=saved_work.command(store, ref))
