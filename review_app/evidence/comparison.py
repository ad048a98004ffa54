"""How a review's snapshot differs from the base, and from the files when its task began."""

import os
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path

from review_app.evidence.files import entries, snapshots_of
from review_app.rules.scope import Pinned
from sessions_app.git import changes
from sessions_app.git.checkout import not_checked_out
from sessions_app.git.command import git_fields, run_git
from sessions_app.git.errors import GitError
from sessions_app.git.refs import merge_base
from sessions_app.git.snapshots.moments import Moment, commits_made_here, read_moment
from sessions_app.git.trees import (
    SUBMODULE,
    Difference,
    Entry,
    differences_between,
    index_info,
    read_raw,
    scratch_index,
    shown_name,
)
from sessions_app.models import Worktree


class Comparison:
    def __init__(self, worktree: Worktree, pinned: Pinned, task_began: str = "") -> None:
        self._folder, self._fork_point = worktree.path, pinned["base"]
        self.tree, self.store = pinned["tree"], snapshots_of(worktree).store
        self.start = self.moment(task_began)

    @cached_property
    def base_tree(self) -> str:
        return self.tree_with(each.old for each in self.since_base)

    @cached_property
    def since_base(self) -> list[Difference]:
        """Work that was committed on the base, or merged into it, is still the task's."""
        landed = self._landed_work
        earlier = self._between(self._base_at_start, self.tree) if landed else []
        return [
            *(each for each in self._since_fork_point() if each.new.path not in landed),
            *(each for each in earlier if each.new.path in landed),
        ]

    @cached_property
    def since_start(self) -> list[Difference]:
        """A file that others have changed on the base meanwhile is compared with theirs."""
        if self.start is None:
            return self.since_base
        theirs = {each.new.path for each in self._moves_of_the_base} - self._landed_work
        own = self._between(self.start.files, self.tree)
        return [
            *(each for each in own if each.new.path not in theirs),
            *(each for each in self.since_base if each.new.path in theirs),
        ]

    def last_change(self) -> float:
        """When any of the files was last written, or one was deleted."""
        folder, times = Path(self._folder), [0.0]
        deleted = (Path(each.new.path) for each in self.since_base if not each.new.exists)
        emptied = [next(p for p in path.parents if (folder / p).exists()) for path in deleted]
        for name in [*entries(self.store, self.tree), *map(str, emptied)]:
            with suppress(OSError):
                times.append(os.lstat(folder / name).st_ctime)
        return max(times)

    def tree_with(self, replacements: Iterable[Entry]) -> str:
        with scratch_index() as index:
            git = partial(self.store.everything.git, variables=index)
            git("read-tree", self.tree)
            git("update-index", "-z", "--index-info", stdin=index_info(replacements))
            return git("write-tree", "--missing-ok").strip()

    def content(self, entry: Entry) -> bytes:
        return os.fsencode(self.store.git("cat-file", "blob", entry.blob)) if entry.hashed else b""

    def moment(self, name: str) -> Moment | None:
        return read_moment(self.store, name) if name else None

    def _since_fork_point(self) -> list[Difference]:
        """A snapshot has the bytes on disk, so git is asked which differ only by its filters."""
        listed = changes.changes_since(self._folder, self._fork_point)
        real = {name for each in listed.files for name in (each.path, each.old_path)}
        tagged = git_fields(self._folder, "ls-files", "-z", "-v")  # git looks only at those of "H"
        hidden = {entry[2:] for entry in tagged if entry[0] != "H"} - not_checked_out(self._folder)
        return [
            each
            for each in self._between(self._fork_point, self.tree)
            if listed.unlisted or shown_name(each.new.path) in real or each.new.path in hidden
        ]

    @cached_property
    def _base_at_start(self) -> str:
        with suppress(GitError):  # its commit may have been rebased away, and collected
            if self.start and self.start.head:
                shared = merge_base(self._folder, self.start.head, self._fork_point)
                return shared or self._fork_point
        return self._fork_point

    @cached_property
    def _moves_of_the_base(self) -> list[Difference]:
        return self._between(self._base_at_start, self._fork_point)

    @cached_property
    def _landed_work(self) -> set[str]:
        """The paths that the base changed by taking this worktree's commits, or their squash."""
        if not self._moves_of_the_base:
            return set()
        git = partial(run_git, self._folder, ok_statuses=(0, 1, 128))
        arrived = set(git("rev-list", f"{self._base_at_start}..{self._fork_point}", "--").split())
        has_log = git("config", "--bool", "core.logAllRefUpdates").strip() != "false"
        own = set(commits_made_here(self._folder, by_anyone=True)) if has_log else arrived
        written, taken = self._written_by(own), self._written_by(own & arrived)
        squashed = written.intersection(each.new for each in self._moves_of_the_base)
        return {each.path for each in taken | squashed}

    def _written_by(self, commits: set[str]) -> set[Entry]:
        listing = ("diff-tree", "--stdin", "-r", "-z", "--raw", "--no-commit-id")
        given = "".join(f"{commit}\n" for commit in commits)
        fields = run_git(self._folder, *listing, stdin=given).split("\0")[:-1]
        return {each.new for each in read_raw(fields)[0]}

    def _between(self, old: str, new: str) -> list[Difference]:
        found = differences_between(self.store.everything, old, new)
        return [each for each in found if SUBMODULE not in (each.old.mode, each.new.mode)]
