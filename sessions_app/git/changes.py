"""Which files of a worktree differ from a commit, or between two snapshots."""

import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from orca_web.platform.english import _
from sessions_app.git.checkout import empty_tree, filters_of, git_folder, operation_under_way
from sessions_app.git.command import git_fields, git_line, nul_ended, run_git
from sessions_app.git.encryption import unchanged_secrets
from sessions_app.git.errors import GitError
from sessions_app.git.lfs import unchanged_lfs_files
from sessions_app.git.nested import has_edits, is_repository
from sessions_app.git.refs import current_branch, find_commit, merge_base
from sessions_app.git.shipping.fetching import upstream_of
from sessions_app.git.shipping.squashes import contains, squashed_up_to
from sessions_app.git.snapshots.objects import object_variables
from sessions_app.git.snapshots.store import Store, common_folder
from sessions_app.git.trees import (
    SUBMODULE,
    Difference,
    Entry,
    index_info,
    read_raw,
    scratch_index,
    shown_name,
)
from sessions_app.git.typed_paths import printable
from sessions_app.git.untrusted import is_untrusted

# A build folder may not be ignored yet.
MOST_FILES = 5000
LARGEST_FILE = 20_000_000
MOST_BYTES = 150_000_000  # well within what a store keeps in its scratch

Variables = dict[str, str]


@dataclass(frozen=True)
class ChangedFile:
    path: str
    status: str  # added, modified, deleted or renamed
    added: int = 0
    removed: int = 0
    old_path: str = ""
    kind: str = "text"  # or binary, repository, or large, which is not read
    old_mode: str = ""
    new_mode: str = ""
    old_blob: str = ""
    new_blob: str = ""
    staged_only: bool = False  # the change is in the index, and not on disk


@dataclass(frozen=True)
class Changes:
    files: list[ChangedFile]
    unlisted: int = 0


@dataclass(frozen=True)
class Position:
    """Where a worktree stands."""

    branch: str
    head: str
    base: str
    fork_point: str  # what it last shared with its base
    ahead: int
    behind: int
    under_way: str


def position(worktree: str, repository: str, wanted_base: str) -> Position:
    head = find_commit(worktree, "HEAD") or ""
    base, tip = wanted_base, wanted_base and find_commit(worktree, f"refs/heads/{wanted_base}")
    if not tip:
        base, tip = current_branch(repository), find_commit(repository, "HEAD")
    fork_point, ahead, behind = head or empty_tree(worktree), 0, 0
    if head and tip and head != tip:
        counts = run_git(worktree, "rev-list", "--count", "--left-right", f"{head}...{tip}", "--")
        ahead, behind = map(int, counts.split())
        # What the base's upstream has is not this worktree's, though the base may lack it.
        upstream = upstream_of(worktree, base) if ahead else ""
        shared = [tip, upstream] if upstream else [tip]
        fork_point = merge_base(worktree, head, *shared) or head
        squashed = ahead and squashed_up_to(worktree, current_branch(worktree), head, tip)
        if upstream or squashed:
            others = filter(None, (tip, upstream, squashed or ""))
            ahead = int(run_git(worktree, "rev-list", "--count", head, "--not", *others, "--"))
        if squashed:
            fork_point = squashed if contains(worktree, squashed, fork_point) else fork_point
    branch, under_way = printable(current_branch(worktree)), operation_under_way(worktree)
    return Position(branch, head, printable(base), fork_point, ahead, behind, under_way)


def changes_since(worktree: str, commit: str, store: Store | None = None) -> Changes:
    """Commits, edits, staged versions and untracked files alike. A `store` keeps their blobs."""
    with _objects(worktree, store) as objects:
        return _changes_since(worktree, commit, objects, shown=True)


def uncommitted(worktree: str, store: Store | None = None) -> list[ChangedFile]:
    """With paths as the file system takes them."""
    head = find_commit(worktree, "HEAD") or empty_tree(worktree)
    with _objects(worktree, store) as objects:
        return _changes_since(worktree, head, objects, shown=False).files


def changes_between(store: Store, old_tree: str, new_tree: str) -> Changes:
    return _bounded(_compare(store.checkout, old_tree, new_tree, store.variables), 0, shown=True)


def chosen_files(worktree: str, names: list[str] | None) -> list[ChangedFile]:
    """The uncommitted files that the user saw under these names, or all of them."""
    found = {shown_name(file.path): file for file in uncommitted(worktree)}
    for name in names or ():
        if name not in found:
            raise GitError(
                "not_changed", _("“%(name)s” has no uncommitted change any more.") % {"name": name}
            )
    return list(found.values()) if names is None else [found[name] for name in names]


@contextmanager
def _objects(worktree: str, store: Store | None) -> Iterator[Variables]:
    """Where the files are hashed to, which is never the user's repository."""
    if store:
        try:
            yield store.variables
        finally:
            store.trim_scratch()
    else:
        with tempfile.TemporaryDirectory(prefix="orca-objects-") as folder:
            yield object_variables(Path(folder), common_folder(worktree) / "objects")


def _changes_since(worktree: str, commit: str, objects: Variables, *, shown: bool) -> Changes:
    with ThreadPoolExecutor(2) as aside:
        walk = aside.submit(git_fields, worktree, "ls-files", "-z", "-o", "--exclude-standard")
        in_index = aside.submit(_staged, worktree)
        suspects = _suspects(worktree, commit)
        untracked, staged = walk.result(), in_index.result()
    files = _on_disk(worktree, suspects, untracked, objects) if suspects or untracked else []
    listed = {path for file in files for path in (file.path, file.old_path)}
    if hidden := [each for each in staged if each.new.path not in listed]:
        old, new = (
            _tree_of(worktree, [getattr(each, side) for each in hidden], objects)
            for side in ("old", "new")
        )
        found = _compare(worktree, old, new, objects)
        files += [replace(file, staged_only=True) for file in found]
    files += [
        ChangedFile(path, "modified", kind="repository")
        for path in _edited_submodules(worktree) - listed - {each.new.path for each in staged}
    ]
    return _bounded(files, max(len(untracked) - MOST_FILES, 0), shown=shown)


def _edited_submodules(worktree: str) -> set[str]:
    """Git would find these by running `git status` in each, with the programs that it names."""
    if not Path(worktree, ".gitmodules").is_file():
        return set()
    asking = ("config", "-z", "--file=.gitmodules", "--get-regexp", r"^submodule\.")
    found = git_fields(worktree, *asking, ok_statuses=(0, 1, 128))
    settings = dict(each.partition("\n")[::2] for each in found)
    paths = {
        path
        for key, path in settings.items()
        if key.endswith(".path")
        and settings.get(key.removesuffix("path") + "ignore") not in ("dirty", "all")
    }
    listed = (line.split("\t", 1) for line in git_fields(worktree, "ls-files", "-z", "--stage"))
    paths &= {path for about, path in listed if about.startswith(SUBMODULE)}
    checked_out = {path: Path(worktree, path) for path in paths if is_repository(worktree, path)}
    if is_untrusted(worktree):
        return {path for path, folder in checked_out.items() if has_edits(folder)}
    return {path for path, folder in checked_out.items() if uncommitted(str(folder))}


def _staged(worktree: str) -> list[Difference]:
    head = find_commit(worktree, "HEAD") or empty_tree(worktree)
    listing = ("diff-index", "-z", "--raw", "--no-renames", "--cached", head, "--")
    return read_raw(git_fields(worktree, *listing))[0]


def _tree_of(worktree: str, entries: list[Entry], objects: Variables) -> str:
    with scratch_index() as index:
        given, there = index_info(each for each in entries if each.exists), index | objects
        run_git(worktree, "update-index", "-z", "--index-info", stdin=given, variables=there)
        return git_line(worktree, "write-tree", "--missing-ok", variables=there)


def _on_disk(
    worktree: str, suspects: list[Difference], untracked: list[str], objects: Variables
) -> list[ChangedFile]:
    """Two trees are made of just the files that may differ, so that git can find the renames."""
    edited = [each.new.path for each in suspects if each.new.exists and not each.new.hashed]
    known = [each.new for each in suspects if each.new.hashed or not each.new.exists]
    as_staged = unchanged_lfs_files(worktree, edited) | unchanged_secrets(worktree, edited)
    known += as_staged.values()
    edited = [path for path in edited if path not in as_staged]
    to_read, unread = _within_limits(worktree, edited + untracked[:MOST_FILES])
    with scratch_index() as index:
        index |= objects

        def update(*options: str, given: str) -> None:
            if given:
                run_git(worktree, "update-index", "-z", *options, stdin=given, variables=index)

        # The old entries stay until they are replaced: git looks at them to decide on line ends.
        update("--index-info", given=index_info(each.old for each in suspects if each.old.exists))
        old_tree = git_line(worktree, "write-tree", "--missing-ok", variables=index)
        update("--index-info", given=index_info(known))
        update("--add", "--remove", "--replace", "--stdin", given=nul_ended(to_read))
        new_tree = git_line(worktree, "write-tree", "--missing-ok", variables=index)

    existed = {each.old.path for each in suspects if each.old.exists}
    return _compare(worktree, old_tree, new_tree, objects) + [
        ChangedFile(path, "modified" if path in existed else "added", kind=kind)
        for path, kind in unread.items()
    ]


def _suspects(worktree: str, commit: str) -> list[Difference]:
    """The tracked files that may differ.

    Git reads a file that was written in the same second as the index, as after any checkout.
    Without its filter it would always differ, so for such a file the index is believed.
    """
    listing = ("diff-index", "-z", "--raw", "--no-renames", "--ignore-submodules=dirty", commit)
    suspects, _rest = read_raw(git_fields(worktree, *listing, "--"))
    real, doubtful = git_folder(worktree) / "index", []
    written = _changed_at(real)
    for entry in (each.new for each in suspects if each.new.exists and not each.new.hashed):
        if written - written % 10**9 <= _changed_at(Path(worktree, entry.path)) <= written:
            doubtful.append(entry.path)
    if not (filtered := filters_of(worktree, doubtful)):
        return suspects
    with scratch_index() as index:
        os.utime(shutil.copyfile(real, index["GIT_INDEX_FILE"]), ns=(written, written + 10**9))
        believed, _rest = read_raw(git_fields(worktree, *listing, "--", variables=index))
    others = [each for each in suspects if each.new.path not in filtered]
    return others + [each for each in believed if each.new.path in filtered]


def _changed_at(path: Path) -> int:
    with suppress(OSError):
        return path.lstat().st_mtime_ns
    return 0


def _within_limits(worktree: str, paths: list[str]) -> tuple[list[str], dict[str, str]]:
    """The paths to read, and the kind of each that is only to be named."""
    to_read, unread, budget = [], {}, MOST_BYTES
    for name in paths:
        path = Path(worktree, name)
        try:
            status = path.lstat()
        except OSError:  # the agent is at work, and may have removed it
            continue
        if name.endswith("/"):
            unread[name[:-1]] = "repository"
        elif stat.S_ISLNK(status.st_mode) or stat.S_ISDIR(status.st_mode):
            to_read.append(name)
        elif not (stat.S_ISREG(status.st_mode) and os.access(path, os.R_OK)):
            unread[name] = "binary"
        elif status.st_size > min(LARGEST_FILE, budget):
            unread[name] = "large"
        else:
            to_read.append(name)
            budget -= status.st_size
    return to_read, unread


def _compare(
    folder: str | Path, old_tree: str, new_tree: str, objects: Variables
) -> list[ChangedFile]:
    listing = ("diff-tree", "-r", "-z", "--raw", "--numstat", "-M", "-l1000")
    fields = git_fields(
        folder, *listing, "--ignore-submodules=none", old_tree, new_tree, variables=objects
    )
    differences, rest = read_raw(fields)
    counts, files = iter(rest), []
    for difference in differences:
        added, removed, path = next(counts).split("\t", 2)
        if not path:  # a rename's two paths follow
            next(counts), next(counts)
        files.append(_described(difference, added, removed))
    return files


def _described(difference: Difference, added: str, removed: str) -> ChangedFile:
    old, new = difference.old, difference.new
    status = "renamed" if old.path != new.path else "modified"
    if not (old.exists and new.exists):
        status = "added" if new.exists else "deleted"
    kind = "repository" if SUBMODULE in (old.mode, new.mode) else "text"
    kind = kind if added.isdigit() else "binary"
    return ChangedFile(
        new.path,
        status,
        added=int(added) if kind == "text" else 0,
        removed=int(removed) if kind == "text" else 0,
        old_path=old.path if status == "renamed" else "",
        kind=kind,
        old_mode=old.mode if old.exists else "",
        new_mode=new.mode if new.exists else "",
        old_blob=old.blob if old.exists else "",
        new_blob=new.blob if new.exists else "",
    )


def _bounded(files: list[ChangedFile], unlisted: int, *, shown: bool) -> Changes:
    files.sort(key=lambda file: file.path)
    if not shown:
        return Changes(files, unlisted)
    listed = [
        replace(file, path=shown_name(file.path), old_path=shown_name(file.old_path))
        for file in files[:MOST_FILES]
    ]
    return Changes(listed, unlisted + len(files) - len(listed))
