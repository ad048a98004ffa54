"""What merging a worktree would come to, uncommitted files included.

It is all worked out in the scratch of Orca's store, so no ref, index or object of the user's
changes.
"""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath

from orca_web.platform.english import _
from sessions_app.git.changes import uncommitted
from sessions_app.git.errors import GitError
from sessions_app.git.refs import merge_base
from sessions_app.git.shipping.squashes import contains, squashed_up_to
from sessions_app.git.snapshots.moments import commits_made_here
from sessions_app.git.snapshots.store import Store
from sessions_app.git.trees import (
    ABSENT,
    Entry,
    differences_between,
    index_info,
    scratch_index,
    shown_name,
)

MOST_FILES = 5000  # that are compared with other work
MOST_SEARCHED, MOST_TRIED = 200, 3  # commits of the base, for a squash that was made elsewhere
# With a fixed author and time, the same files give the same commit.
ANONYMOUS = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in {"NAME": "orca", "EMAIL": "orca", "DATE": "@4000000000 +0000"}.items()
}


@dataclass(frozen=True)
class Forecast:
    head: str = ""
    tip: str = ""  # of the base
    behind: int = 0
    uncommitted: bool = False
    files: dict[str, str] = field(default_factory=dict)  # those yet to land, each with its blob
    conflicts: list[str] = field(default_factory=list)
    commit: str = ""  # stands for the work in a merge with other work
    own: str = ""  # the latest commit that it was seen to have and the base to lack
    landed_in: str = ""  # a commit of the base that has all of it


def forecast(store: Store, branch: str, head: str, tip: str, earlier: Forecast) -> Forecast:
    """`store` is the worktree's."""
    folder = str(store.checkout)
    counts = store.git("rev-list", "--count", "--left-right", f"{head}...{tip}", "--")
    ahead, behind = map(int, counts.split())
    work = _with_uncommitted(store, head)
    found = Forecast(head, tip, behind, work != head, own=head if ahead else earlier.own)
    still_landed = bool(earlier.landed_in) and contains(folder, tip, earlier.landed_in)
    if still_landed and work == earlier.head:
        return replace(found, landed_in=earlier.landed_in)

    fork_point = merge_base(folder, head, tip)
    if not fork_point:
        raise GitError("unrelated", _("The branch and its base have no commit in common."))
    base, squashed = tip, ahead and squashed_up_to(folder, branch, head, tip)
    if squashed:
        base = _commit(store, f"{tip}^{{tree}}", tip, squashed)
        fork_point = squashed if contains(folder, squashed, fork_point) else fork_point
    files = _changed(store, fork_point, work)
    if not files:
        had_work = still_landed or squashed or _made_part_of(store, fork_point, found.own)
        return replace(found, landed_in=tip if had_work and work == head else "")

    merged, conflicts = _merge(store, base, work) if behind else (_tree(store, work), [])
    if behind and work == head:
        nothing_new = not conflicts and merged == _tree(store, tip)
        if landed_in := tip if nothing_new else _squash_of(store, head, tip, files):
            return replace(found, landed_in=landed_in)
    # On top of the base, so that other work is not blamed for what the base has changed.
    commit = _commit(store, merged, tip) if behind and not conflicts else work
    return replace(found, files=files, conflicts=conflicts, commit=commit)


def shared_files(one: Collection[str], other: Collection[str]) -> set[str]:
    """What both change. One may have a file where the other has a folder."""
    ours, theirs = set(one), set(other)
    return (ours & theirs) | (ours & _folders(theirs)) | (theirs & _folders(ours))


def conflicts_between(store: Store, one: Forecast, other: Forecast) -> list[str]:
    shared = shared_files(one.files, other.files)
    with_the_base = {*one.conflicts, *other.conflicts} - shared
    return [p for p in _merge(store, one.commit, other.commit)[1] if p not in with_the_base]


def _folders(paths: set[str]) -> set[str]:
    parents = {path.rpartition("/")[0] for path in paths}
    return parents | {str(above) for each in parents for above in PurePosixPath(each).parents}


def _with_uncommitted(store: Store, head: str) -> str:
    """HEAD, or a commit on top of it."""
    entries, nothing = [], "0" * len(head)
    for file in uncommitted(str(store.checkout), store):
        if file.old_path or file.status == "deleted":
            entries.append(Entry(file.old_path or file.path, ABSENT, nothing))
        if file.new_blob:
            entries.append(Entry(file.path, file.new_mode, file.new_blob))
        elif file.status != "deleted":  # too large to be read, but a change all the same
            blob = store.git("hash-object", "-w", "--stdin", stdin=f"\0{store.checkout}").strip()
            entries.append(Entry(file.path, "100644", blob))
    if not entries:
        return head
    with scratch_index() as index:
        store.everything.git("read-tree", head, variables=index)
        adding = ("update-index", "-z", "--replace", "--index-info")
        store.everything.git(*adding, stdin=index_info(entries), variables=index)
        tree = store.everything.git("write-tree", "--missing-ok", variables=index).strip()
    return _commit(store, tree, head)


def _made_part_of(store: Store, fork_point: str, own: str) -> bool:
    """Whether it shares a commit of its own with the base. Git's log knows those we never saw."""
    folder = str(store.checkout)
    latest = commits_made_here(folder, by_anyone=True)[:1]
    return any(contains(folder, fork_point, commit) for commit in {own, *latest} if commit)


def _squash_of(store: Store, head: str, tip: str, files: Collection[str]) -> str:
    """An earlier commit of the base that has all of the work, which later ones have built on."""
    listing = ("log", "-z", "--format=%x01%H", "--name-only", "--no-renames", "--no-color")
    limits = ("--no-merges", "--no-relative", f"--max-count={MOST_SEARCHED}")
    candidates = []
    for record in store.git(*listing, *limits, f"{head}..{tip}", "--").split("\x01")[1:]:
        commit, _separator, names = record.partition("\0")
        if set(map(shown_name, names.removeprefix("\n").split("\0"))).issuperset(files):
            candidates.append(commit)
    for commit in candidates[::-1][:MOST_TRIED]:
        with suppress(GitError):
            if _merge(store, commit, head) == (_tree(store, commit), []):
                return commit
    return ""


def _merge(store: Store, ours: str, theirs: str) -> tuple[str, list[str]]:
    merging = ("merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", ours, theirs)
    try:
        return store.git(*merging).partition("\0")[0], []
    except GitError as error:
        tree, *conflicts = error.printed.removesuffix("\0").split("\0")
        if len(tree) != len(ours):  # it did not get as far as merging
            raise
    # A conflict over a renamed folder is about no one file.
    return tree, sorted(set(map(shown_name, conflicts))) or ["."]


def _changed(store: Store, old: str, new: str) -> dict[str, str]:
    found = differences_between(store.everything, old, new)[:MOST_FILES]
    return {shown_name(each.new.path): each.new.blob[:12] for each in found}


def _tree(store: Store, commit: str) -> str:
    return store.git("rev-parse", f"{commit}^{{tree}}").strip()


def _commit(store: Store, tree: str, *parents: str) -> str:
    options = [word for parent in parents for word in ("-p", parent)]
    return store.everything.git("commit-tree", *options, tree, variables=ANONYMOUS).strip()
