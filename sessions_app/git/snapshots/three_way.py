"""Taking some changes out of a tree while keeping those that were made after them."""

import os
import tempfile
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from sessions_app.git.command import run_git
from sessions_app.git.errors import GitError
from sessions_app.git.snapshots.store import Store
from sessions_app.git.trees import Difference, Entry, differences_between, index_info, scratch_index

LARGEST_MERGE = 20_000_000
REGULAR = ("100644", "100755")


class Reversal:
    """It is told of each change in order, and keeps what each file would be without ours."""

    def __init__(self, store: Store, *, deletion_wins: bool = True) -> None:
        self._store, self._deletion_wins = store, deletion_wins
        self.wanted: dict[str, Entry] = {}
        self.conflicts: set[str] = set()

    def take_back(self, ours: Iterable[Difference]) -> None:
        for each in ours:
            self.wanted.setdefault(each.old.path, each.old)

    def keep(self, theirs: Iterable[Difference]) -> None:
        for each in theirs:
            path = each.new.path
            if path not in self.wanted:
                continue
            if merged := merge_entries(self._store, each.old, self.wanted[path], each.new):
                self.wanted[path] = merged
            elif self._deletion_wins and not each.new.exists:
                self.wanted[path] = each.new
            else:
                self.conflicts.add(path)

    def applied_to(self, tree: str) -> tuple[str, set[str]]:
        """The new tree, and the files in it that lose someone else's change."""
        result = tree_with(self._store, tree, self.wanted.values())
        changed = {each.new.path for each in differences(self._store, tree, result)}
        # A file that comes back pushes out a folder of that name, and the other way round.
        return result, (changed & self.conflicts) | (changed - self.wanted.keys())


def differences(store: Store, old: str, new: str) -> list[Difference]:
    return differences_between(store.everything, old, new)


def entries_of(store: Store, tree: str) -> dict[str, Entry]:
    listed = store.everything.git("ls-tree", "-r", "-z", tree).split("\0")[:-1]
    about = (line.split("\t", 1) for line in listed)
    return {path: Entry(path, *words.split()[::2]) for words, path in about}


def tree_with(store: Store, tree: str, entries: Iterable[Entry]) -> str:
    if not (given := index_info(sorted(entries, key=lambda entry: entry.exists))):
        return tree
    git = store.everything.git
    with scratch_index() as index:
        git("read-tree", tree, variables=index)
        git("update-index", "-z", "--index-info", stdin=given, variables=index)
        return git("write-tree", "--missing-ok", variables=index).strip()


def merge_entries(store: Store, base: Entry, ours: Entry, theirs: Entry) -> Entry | None:
    """None if they conflict."""
    if base in (ours, theirs) or ours == theirs:
        return theirs if base == ours else ours
    if not all(each.mode in REGULAR for each in (base, ours, theirs)):
        return None
    mode = theirs.mode if base.mode == ours.mode else ours.mode
    blob = _merge_blobs(store, base.blob, ours.blob, theirs.blob)
    return replace(ours, mode=mode, blob=blob) if blob else None


def read_blob(store: Store, blob: str) -> bytes | None:
    """None if it is too large to compare, or gone."""
    git = store.everything.git
    size = git("cat-file", "--batch-check=%(objectsize)", stdin=f"{blob}\n").strip()
    readable = size.isdigit() and int(size) <= LARGEST_MERGE
    return os.fsencode(git("cat-file", "blob", blob)) if readable else None


def _merge_blobs(store: Store, base: str, ours: str, theirs: str) -> str:
    if base in (ours, theirs) or ours == theirs:
        return theirs if base == ours else ours
    with tempfile.TemporaryDirectory(prefix="orca-index-") as folder:
        files = [Path(folder, f"index-{side}") for side in ("ours", "base", "theirs")]
        for file, blob in zip(files, (ours, base, theirs), strict=True):
            if (content := read_blob(store, blob)) is None or b"\0" in content:
                return ""
            file.write_bytes(content)
        merging = ("merge-file", *map(str, files))
        try:
            run_git(folder, *merging, variables={"GIT_DIR": str(store.saved)})
        except GitError as error:  # its status is the number of conflicts
            if error.code != "git_failed":
                raise
            return ""
        return store.everything.git("hash-object", "-w", "--no-filters", str(files[0])).strip()
