"""Comparing a review's snapshot with earlier files: its diff, and what it did to the tests.

Each tree that is made here is the snapshot with some of its changes taken back.
"""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

from orca_web.platform.text import storable
from review_app.evidence.events import redacted
from review_app.evidence.files import Files, described, entries, hunks_of, snapshots_of
from review_app.rules import suite
from review_app.rules.scope import Pinned, SuiteChange, Survey
from sessions_app.git import changes, diffs
from sessions_app.git.checkout import not_checked_out
from sessions_app.git.command import GitError, git_fields
from sessions_app.git.refs import merge_base
from sessions_app.git.snapshots.moments import Moment, read_moment
from sessions_app.git.trees import (
    SUBMODULE,
    Difference,
    Entry,
    differences_between,
    index_info,
    scratch_index,
    shown_name,
)
from sessions_app.models import Worktree

MOST_LISTED, MOST_SHOWN = 1000, 60  # files
BUDGET, LONGEST_DIFF = 40_000, 12_000  # characters of hunks in a brief, and for one file
LONGEST_SUITE_CHANGE = 20_000  # characters, for the user


@dataclass(frozen=True)
class Question:
    """The moments are snapshots from before a turn, and empty if there is none."""

    task_began: str = ""
    attempt_began: str = ""
    check_command: str = ""
    approved: frozenset[tuple[str, str]] = frozenset()  # paths, each with a blob or with ""


def surveyed(files: Files, worktree: Worktree, question: Question) -> Files:
    if not files.pinned:
        return files
    try:
        comparison = Comparison(worktree, files.pinned, question)
        surveys = {**files.surveys, question: comparison.survey()}
        return replace(files, surveys=surveys, changed_at=comparison.last_change())
    except (GitError, OSError) as error:
        return Files(trouble=storable(str(error)))


class Comparison:
    def __init__(self, worktree: Worktree, pinned: Pinned, question: Question) -> None:
        self._worktree, self._tree, self._question = worktree, pinned["tree"], question
        self._fork_point, self._store = pinned["base"], snapshots_of(worktree).store

    def survey(self) -> Survey:
        began = self._moment(self._question.attempt_began)
        since = began.files if began else self.base_tree
        found = changes.changes_between(self._store, since, self._tree)
        files = sorted(found.files, key=lambda each: not self._is_of_the_suite(each.path))
        in_suite = list(filter(self._changes_the_suite, self._changes_of_the_work()))
        approved = list(filter(self._is_approved, in_suite))
        doubted = [each for each in in_suite if each not in approved]
        if any(suite.is_test(each.new.path) for each in approved):  # it may need the new helpers
            doubted = [each for each in doubted if not _is_a_new_test(each)]
        if self._has_its_first_tests(in_suite):
            doubted = []
        return Survey(
            since=since,
            files=list(map(described, files[:MOST_LISTED])),
            unlisted=found.unlisted + len(files[MOST_LISTED:]),
            hunks=self._hunks_within_budget(files),
            base=self.base_tree,
            old_tests=self._old_tests(doubted),
            new_tests=self._new_tests(files),
            suite_changes=self._for_the_user(doubted),
            approved_changes={shown_name(each.new.path): each.new.blob for each in approved},
        )

    def last_change(self) -> float:
        """When any of the files was last written, or one was deleted."""
        folder, times = Path(self._worktree.path), [0.0]
        deleted = (Path(each.new.path) for each in self._since_base if not each.new.exists)
        emptied = [next(p for p in path.parents if (folder / p).exists()) for path in deleted]
        for name in [*entries(self._store, self._tree), *map(str, emptied)]:
            with suppress(OSError):
                times.append(os.lstat(folder / name).st_ctime)
        return max(times)

    @cached_property
    def base_tree(self) -> str:
        return self._with(each.old for each in self._since_base)

    @cached_property
    def _start(self) -> Moment | None:
        return self._moment(self._question.task_began)

    @cached_property
    def _base_at_start(self) -> str:
        with suppress(GitError):  # its commit may have been rebased away, and collected
            if self._start and self._start.head:
                shared = merge_base(self._worktree.path, self._start.head, self._fork_point)
                return shared or self._fork_point
        return self._fork_point

    @cached_property
    def _since_base(self) -> list[Difference]:
        """A snapshot has the bytes on disk, so git is asked which differ only by its filters."""
        path, repository = self._worktree.path, self._worktree.repository.path
        position = changes.position(path, repository, self._worktree.base)
        # On the base branch itself, each commit of the agent's would move the base.
        base = self._base_at_start if position.branch == position.base else self._fork_point
        listed = changes.changes_since(path, base)
        real = {name for each in listed.files for name in (each.path, each.old_path)}
        tagged = git_fields(path, "ls-files", "-z", "-v")  # git would not look at those not "H"
        hidden = {entry[2:] for entry in tagged if entry[0] != "H"} - not_checked_out(path)
        return [
            each
            for each in self._between(base, self._tree)
            if listed.unlisted or shown_name(each.new.path) in real or each.new.path in hidden
        ]

    def _changes_of_the_work(self) -> Iterable[Difference]:
        """Against the base. But a file that the user had changed is held to their version."""
        found = {each.new.path: each for each in self._since_base}
        if self._start:
            theirs = {d.new.path for d in self._between(self._base_at_start, self._start.files)}
            since_start = self._between(self._start.files, self._tree)
            found |= {each.new.path: each for each in since_start if each.new.path in theirs}
        return found.values()

    def _changes_the_suite(self, change: Difference) -> bool:
        path = change.new.path
        if suite.is_control(path):
            old, new = (
                suite.deciding_part(path, self._content(e)) for e in (change.old, change.new)
            )
            # Even an empty pytest.ini takes the place of the project's own settings.
            return old != new or (change.old.exists != change.new.exists and old == b"")
        if not change.old.exists:  # new data takes nothing from a test, and the code may need it
            return suite.is_test_code(path)
        return self._is_of_the_suite(path)

    def _is_of_the_suite(self, path: str) -> bool:
        return suite.is_test(path) or suite.is_control(path) or path in self._scripts

    def _is_approved(self, change: Difference) -> bool:
        path = shown_name(change.new.path)
        return not self._question.approved.isdisjoint([(path, ""), (path, change.new.blob)])

    def _has_its_first_tests(self, in_suite: list[Difference]) -> bool:
        """Then there are no old ones to run, and a check that finds none may well fail."""
        had_tests = self._scripts or any(map(suite.is_test_code, self._base_files))
        return not had_tests and any(map(_is_a_new_test, in_suite))

    def _old_tests(self, doubted: list[Difference]) -> list[str]:
        """The second has the new tests too, for a check that demands coverage of the new code."""
        if not doubted:
            return []
        tests = [each for each in doubted if each.new.exists and suite.is_test_code(each.new.path)]
        beside = [
            replace(each.new, path=suite.name_beside(each.new.path))
            if each.old.exists
            else each.new
            for each in tests
        ]
        old = [each.old for each in doubted]
        return list(dict.fromkeys([self._with(old), self._with([*old, *beside])]))

    def _new_tests(self, files: list[changes.ChangedFile]) -> str:
        code = [each.old for each in self._since_base if not self._is_of_the_suite(each.new.path)]
        has_new = any(each.added and suite.is_test_code(each.path) for each in files)
        return self._with(code) if has_new and code else ""

    def _hunks_within_budget(self, files: list[changes.ChangedFile]) -> list[tuple[str, str]]:
        shown, room = [], BUDGET
        small = [each for each in files if each.added + each.removed < LONGEST_DIFF // 10]
        for change in small[:MOST_SHOWN]:
            with suppress(GitError):  # one long line of many megabytes
                hunks = hunks_of(self._store, change)
                if hunks and len(hunks) <= min(room, LONGEST_DIFF):
                    shown.append((change.path, hunks))
                    room -= len(hunks)
        return shown

    def _for_the_user(self, doubted: list[Difference]) -> list[SuiteChange]:
        shown = []
        for place, change in enumerate(sorted(doubted, key=_is_a_new_test)):
            old, new, hunks, cut = change.old, change.new, "", True
            with suppress(GitError):
                if place < MOST_SHOWN:
                    blobs = (each.blob if each.exists else "" for each in (old, new))
                    hunks, cut = diffs.hunks_between(self._store, *blobs)
            shown.append(
                SuiteChange(
                    path=shown_name(new.path),
                    status=("modified" if new.exists else "deleted") if old.exists else "added",
                    blob=new.blob,
                    hunks=redacted(storable(hunks))[:LONGEST_SUITE_CHANGE],
                    cut=cut or len(hunks) > LONGEST_SUITE_CHANGE,
                )
            )
        return shown

    @cached_property
    def _base_files(self) -> dict[str, tuple[str, int]]:
        return entries(self._store, self.base_tree)

    @cached_property
    def _scripts(self) -> set[str]:
        def read(path: str) -> bytes:
            return self._content(Entry(path, "", self._base_files.get(path, ("", 0))[0]))

        return suite.scripts_run_by(self._question.check_command, read)

    def _content(self, entry: Entry) -> bytes:
        return os.fsencode(self._store.git("cat-file", "blob", entry.blob)) if entry.hashed else b""

    def _moment(self, name: str) -> Moment | None:
        return read_moment(self._store, name) if name else None

    def _between(self, old: str, new: str) -> list[Difference]:
        found = differences_between(self._store.everything, old, new)
        return [each for each in found if SUBMODULE not in (each.old.mode, each.new.mode)]

    def _with(self, replacements: Iterable[Entry]) -> str:
        with scratch_index() as index:
            git = partial(self._store.everything.git, variables=index)
            git("read-tree", self._tree)
            git("update-index", "-z", "--index-info", stdin=index_info(replacements))
            return git("write-tree", "--missing-ok").strip()


def _is_a_new_test(change: Difference) -> bool:
    return not change.old.exists and suite.is_test(change.new.path)
