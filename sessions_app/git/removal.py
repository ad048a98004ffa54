"""Removing a worktree, in steps that can each be repeated after a kill.

The folder is renamed before anything in it is deleted. So at its own path it is always whole,
and under the other name it has always been saved.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sessions_app.git.changes import uncommitted
from sessions_app.git.checkout import empty_tree, git_folder, operation_under_way
from sessions_app.git.command import GitError, git_fields, git_line, nul_ended, run_git
from sessions_app.git.included_files import copy_included_files
from sessions_app.git.refs import find_commit
from sessions_app.git.snapshots import Snapshots
from sessions_app.git.trees import SUBMODULE, read_raw, scratch_index, some_of
from sessions_app.git.worktree_list import find_listed, list_worktrees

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
    folder: str = ""  # only if there were ignored files to keep


def check_removable(repository: str, worktree: str, *, force: bool) -> bool:
    """Returns whether it has uncommitted work."""
    path = Path(worktree)
    main, *linked = list_worktrees(repository)
    if path in (main.path, Path(repository)):
        raise GitError("main_checkout", "This is the repository itself, which Orca never removes.")
    listed = next((each for each in linked if each.path == path), None)
    if listed and listed.locked:
        raise GitError("worktree_locked", f"It is locked. Run `git worktree unlock {path}` first.")
    if listed is None or listed.missing:
        return False
    inside = [str(e.path) for e in linked if path in e.path.parents and not e.missing]
    stores = {store.resolve(): store for store in _submodule_stores(git_folder(path))}
    for nested in _nested_repositories(path):
        stores[git_folder(nested).resolve()] = nested
        inside += [str(nested)] if _unsaved(str(nested)) else []
    inside += [str(shown) for store, shown in stores.items() if _has_unpushed(store)]
    if inside:
        raise GitError(
            "nested_repository",
            f"A snapshot cannot hold the work in {some_of(set(inside))}, which is a repository of "
            "its own. Commit and push it there, or move it out, or delete it.",
        )
    unsaved = _unsaved(worktree)
    if unsaved and not force:
        raise GitError("unsaved_work", f"This worktree has uncommitted work: {unsaved}.")
    return bool(unsaved)


def save(repository: str, snapshots: Snapshots, place: Path, *, dirty: bool) -> Saved:
    """`place` is for the ignored files, and also gives the ref its name."""
    path = Path(snapshots.worktree)
    listed = find_listed(repository, path)
    if listed is None:
        return Saved()
    head, tree = listed.head if listed.head.strip("0") else "", ""
    commit = head if not listed.branch else ""
    if not listed.missing:
        # Taken even if git sees no change, since it can be told not to look at a file.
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
        commit = _commit_work(path, head, tree)
    ref = _keep(repository, place.name, commit) if commit else ""
    return Saved(listed.branch, head, tree, ref, str(place) if place.exists() else "")


def beyond_snapshot(repository: str, saved: Saved) -> list[str]:
    """What the saved commit has and the snapshot lacks, and so was not deleted."""
    listing = ("diff-tree", "-r", "-z", "--name-only", "--diff-filter=A")
    return git_fields(repository, *listing, saved.tree, saved.ref)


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


def delete_branch(repository: str, saved: Saved, name: str) -> str:
    """Returns a ref that keeps its commits, if no other branch has them."""
    ref = saved.ref
    others = ("--not", f"--exclude={saved.branch}", "--branches", "--remotes")
    if not ref and run_git(repository, "rev-list", "--max-count=1", saved.head, *others, "--"):
        ref = _keep(repository, name, saved.head)
    if find_commit(repository, f"refs/heads/{saved.branch}") == saved.head:
        run_git(repository, "branch", "--delete", "--force", names=[saved.branch], write=True)
    return ref


def _commit_work(path: Path, head: str, snapshot: str) -> str:
    """A commit of the files, after one of the index if something is staged."""
    listing = (line.split("\t", 1) for line in git_fields(path, "ls-files", "-z", "--stage"))
    staged = {name: entry for entry, name in listing if entry.endswith(" 0")}
    commit = head
    if _staged(str(path)):
        commit = _commit(path, commit, "Staged", [f"{e}\t{name}" for name, e in staged.items()])
    # The snapshot gives only what differs: it has no submodules, and converts no line ends.
    differences, _ = read_raw(git_fields(path, "diff-files", "-z", "--raw"))
    for each in differences:
        if each.new.mode != SUBMODULE:
            staged.pop(each.new.path, None)
    held = git_fields(path, "ls-tree", "-r", "-z", snapshot)
    entries = [f"{entry}\t{name}" for name, entry in staged.items()]
    entries += [entry for entry in held if entry.partition("\t")[2] not in staged]
    return _commit(path, commit, "Uncommitted", entries)


def _commit(path: Path, parent: str, what: str, entries: list[str]) -> str:
    with scratch_index() as index:
        filling = ("update-index", "-z", "--add", "--replace", "--index-info")
        run_git(path, *filling, stdin=nul_ended(entries), variables=index)
        tree = git_line(path, "write-tree", "--missing-ok", variables=index)
    parents, words = ("-p", parent) if parent else (), f"{what} work in {path.name}"
    return git_line(path, "commit-tree", *parents, tree, stdin=words, variables=SAVER)


def _keep(repository: str, name: str, commit: str) -> str:
    ref = f"refs/orca/saved/{name}"
    run_git(repository, "update-ref", ref, commit)
    return ref


def _unsaved(worktree: str) -> str:
    if operation := operation_under_way(worktree):
        return f"a {operation} is under way"
    return some_of({*(file.path for file in uncommitted(worktree)), *_staged(worktree)})


def _staged(worktree: str) -> list[str]:
    head = find_commit(worktree, "HEAD") or empty_tree(worktree)
    return git_fields(worktree, "diff-index", "-z", "--cached", "--name-only", head, "--")


def _nested_repositories(folder: Path) -> Iterator[Path]:
    staged = git_fields(folder, "ls-files", "-z", "--stage")
    names = [entry.partition("\t")[2] for entry in staged if entry.startswith(SUBMODULE)]
    others = git_fields(folder, "ls-files", "-z", "--others")  # the ignored ones too
    for name in names + [other for other in others if other.endswith("/")]:
        if (folder / name / ".git").exists():
            yield folder / name
            yield from _nested_repositories(folder / name)


def _submodule_stores(own: Path) -> Iterator[Path]:
    """They outlast a submodule that was removed or is no longer checked out."""
    for parent, folders, files in os.walk(own / "modules"):
        if "HEAD" in files and "objects" in folders:
            folders.clear()
            yield Path(parent)
            yield from _submodule_stores(Path(parent))


def _has_unpushed(store: Path) -> bool:
    """Its commits and stash go with the worktree, unless a remote has them."""
    there = {"GIT_DIR": str(store), "GIT_WORK_TREE": str(store)}
    tips = ["--branches", "--glob=refs/stas[h]"]
    tips += [] if _only_fetched(store) else ["--ignore-missing", "HEAD"]
    asking = ("rev-list", "--max-count=1", *tips, "--not", "--remotes", "--")
    return bool(run_git(store, *asking, variables=there))


def _only_fetched(store: Path) -> bool:
    """A submodule may be pinned to a commit that came from its remote but is on no branch there."""
    log = store / "logs/HEAD"
    moves = log.read_bytes().splitlines() if log.is_file() else []
    kinds = [move.partition(b"\t")[2].partition(b":")[0] for move in moves]
    return kinds[:1] == [b"clone"] and set(kinds) <= {b"clone", b"checkout"}
