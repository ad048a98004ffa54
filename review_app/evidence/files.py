"""A review's snapshot: taking it, and reading it. Only in a worker, which has the repository."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from django.conf import settings

from orca_web.platform.english import _
from orca_web.platform.review_settings import Settings
from orca_web.platform.text import storable
from review_app.evidence.events import digest, redacted
from review_app.rules.errors import ToolError
from review_app.rules.scope import Pinned, Survey
from sessions_app.git import changes, diffs
from sessions_app.git.checkout import file_stamp
from sessions_app.git.command import git_fields
from sessions_app.git.errors import GitError
from sessions_app.git.nested import is_repository
from sessions_app.git.snapshots.store import Store
from sessions_app.git.snapshots.taking import KeptFor, Snapshots
from sessions_app.git.stamps import folder_stamp
from sessions_app.git.trees import shown_name
from sessions_app.models import Worktree

LARGEST_READ = 5_000_000  # bytes
MOST_DIFFS = 100  # files in one read


@dataclass(frozen=True)
class Files:
    """The worktree as it is now, or why that is not known."""

    pinned: Pinned | None = None
    trouble: str = ""
    count: int = 0
    size: int = 0
    changed_at: float = 0
    stamp: str = ""  # all that there is to know a plain folder by
    surveys: Mapping[object, Survey] = field(default_factory=dict)  # by what was asked

    @property
    def identity(self) -> str:
        return identity_of(self.pinned) if self.pinned else self.stamp

    def why_not_copied(self, limits: Settings) -> str:
        if self.count > limits.snapshot_max_files:
            words = _("There are %(n)d files, and snapshot_max_files is %(most)d.")
            return words % {"n": self.count, "most": limits.snapshot_max_files}
        if self.size > limits.snapshot_max_bytes:
            words = _("The files hold %(n)d bytes, and snapshot_max_bytes is %(most)d.")
            return words % {"n": self.size, "most": limits.snapshot_max_bytes}
        return ""


def identity_of(pinned: Pinned) -> str:
    return f"{pinned['tree']} {pinned['unheld_stamp']}"


def snapshots_of(worktree: Worktree) -> Snapshots:
    return Snapshots(worktree.path, settings.ORCA.data.snapshots(worktree.id))


def files_now(worktree: Worktree, keep: KeptFor | None = "turn") -> Files:
    if not worktree.repository.is_git:
        walked, trouble = folder_stamp(worktree.path), _("A plain folder has no snapshots.")
        return Files(trouble=trouble, changed_at=walked.changed_at, stamp=str(walked.digest))
    try:
        snapshots = snapshots_of(worktree)
        taken = snapshots.take(keep)
        base = changes.position(worktree.path, worktree.repository.path, worktree.base).fork_point
        sizes = [size for _blob, size in entries(snapshots.store, taken.tree).values()]
        unheld = taken.nested + taken.left_out
        stamp = digest(ascii([_stamp(Path(worktree.path), name) for name in unheld]))
    except (GitError, OSError) as error:
        return Files(trouble=storable(str(error)))
    pinned = Pinned(tree=taken.tree, base=base, unheld=storable(unheld), unheld_stamp=stamp)
    return Files(pinned, count=len(sizes), size=sum(sizes))


def _stamp(folder: Path, name: str) -> object:
    path = folder / name
    if not is_repository(folder, name):
        return file_stamp(path)
    names = git_fields(path, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    return [(each, _stamp(path, each)) for each in names]


def entries(store: Store, tree: str) -> dict[str, tuple[str, int]]:
    """Each file's blob and size."""
    listed = (line.partition("\t") for line in store.git("ls-tree", "-rlz", tree).split("\0")[:-1])
    about = {shown_name(path): head.split() for head, _tab, path in listed}
    return {path: (w[2], int(w[3])) for path, w in about.items() if w[1] == "blob"}


class Snapshot:
    def __init__(self, folder: str, pinned: Pinned, since: str) -> None:
        self._folder, self._tree, self._base = folder, pinned["tree"], since
        self._unheld, self._store = pinned["unheld"], Store(folder, settings.ORCA.data.stores)

    def relative(self, typed: str) -> str:
        """A model may copy a whole path from a check's output."""
        return os.path.normpath(typed.removeprefix(f"{self._folder}/") or ".")

    def listing(self, under: str) -> str:
        """Those that changed come first."""
        changed = {each.path: described(each) for each in self._changes()}
        changed |= {
            path: f"not in the snapshot, so only a run can see it: {path}" for path in self._unheld
        }
        rest = {path: path for path in entries(self._store, self._tree) if path not in changed}
        return "\n".join(line for path, line in (changed | rest).items() if _is_under(path, under))

    def search(self, words: str, under: str) -> str:
        asking = ("grep", "-nIF", "--no-color", "--no-column", "--no-textconv", "-m20", "-e", words)
        found = self._store.git(*asking, self._tree, "--", f":(literal){under}", ok_statuses=(0, 1))
        lines = shown_name(found).split("\n")
        return "\n".join(line.removeprefix(f"{self._tree}:")[:300] for line in lines)

    def has_file(self, path: str) -> bool:
        return path in entries(self._store, self._tree)

    def content(self, path: str) -> bytes:
        blob, size = entries(self._store, self._tree).get(path, ("", 0))
        if not blob:
            raise ToolError(
                "no_such_file", "The snapshot has no such file.", "List it.", field="path"
            )
        if size > LARGEST_READ:
            raise ToolError(
                "file_too_large", "It is over 5 MB.", "Run a check on it.", field="path"
            )
        return os.fsencode(self._store.git("cat-file", "blob", blob))

    def lines(self, path: str) -> list[str]:
        text = storable(self.content(path).decode("utf-8-sig", errors="replace"))
        return [line.removesuffix("\r") for line in text.removesuffix("\n").split("\n")]

    def diffs(self, under: str) -> dict[str, str]:
        """By path, of one file or of all in a folder."""
        changed = [each for each in self._changes() if _is_under(each.path, under)]
        if not changed:
            raise ToolError("not_changed", "Nothing has changed there.", "Read it.", field="path")
        if len(changed) > MOST_DIFFS:
            message = f"{len(changed)} files have changed there."
            raise ToolError("bad_arguments", message, "Name a file or a folder.", field="path")
        found = {each.path: hunks_of(self._store, each) for each in changed}
        if under in found and found[under] is None:
            raise ToolError("file_too_large", "Its diff is too long.", "Search it.", field="path")
        return {path: hunks for path, hunks in found.items() if hunks is not None}

    def _changes(self) -> list[changes.ChangedFile]:
        return changes.changes_between(self._store, self._base, self._tree).files


def described(change: changes.ChangedFile) -> str:
    was = f" (was {change.old_path})" if change.old_path else ""
    return f"{change.status} +{change.added} -{change.removed} {change.path}{was}"


def read_described(line: str) -> changes.ChangedFile:
    status, added, removed, path = line.split(" ", 3)
    old_path = ""
    if status == "renamed":
        path, _was, old_path = path.removesuffix(")").rpartition(" (was ")
    return changes.ChangedFile(path, status, int(added), -int(removed), old_path)


def hunks_of(
    store: Store, change: changes.ChangedFile, *, whole_functions: bool = False
) -> str | None:
    """None unless they are whole, and of text."""
    if change.kind != "text":
        return None
    options = ["--function-context"] if whole_functions else []
    hunks, cut = diffs.hunks_between(store, change.old_blob, change.new_blob, *options)
    return None if cut else redacted(storable(hunks))


def _is_under(path: str, under: str) -> bool:
    return under in (".", path) or path.startswith(f"{under}/")
