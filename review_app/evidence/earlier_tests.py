"""The project's tests as they were at some time, and what has been done to them since."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from orca_web.platform.text import storable
from review_app.evidence.comparison import Comparison
from review_app.evidence.events import redacted
from review_app.evidence.files import entries
from review_app.rules import scripts, suite
from review_app.rules.scope import SuiteChange
from sessions_app.git import diffs
from sessions_app.git.errors import GitError
from sessions_app.git.trees import Difference, Entry, shown_name

MOST_SHOWN, LONGEST_SHOWN = 60, 20_000  # files, and characters of each

Approvals = frozenset[tuple[str, str]]  # paths, each with a blob, or with "" for any


class EarlierTests:
    def __init__(
        self, comparison: Comparison, since: list[Difference], check: str, approvals: Approvals
    ) -> None:
        self._comparison, self._since, self._check = comparison, since, check
        self._changes = list(filter(self._changes_the_suite, since))
        self.approved = [each for each in self._changes if is_approved(each.new, approvals)]

    @cached_property
    def doubted(self) -> list[Difference]:
        doubted = [each for each in self._changes if each not in self.approved]
        if any(suite.is_test(each.new.path) for each in self.approved):  # it may need new helpers
            doubted = [each for each in doubted if not _is_a_new_test(each)]
        return sorted(doubted, key=_is_a_new_test)

    def trees(self) -> list[list[str]]:
        """A script may be the code under test, so the tests must also pass with it as it is."""
        changed = [each for each in self.doubted if each.old.exists]
        plain = [each for each in changed if suite.cannot_be_the_product(each.new.path)]
        choices = [self.doubted, plain if plain != changed else []]
        return [self._trees_without(changes) for changes in choices if changes]

    @cached_property
    def are_missing(self) -> bool:
        """The work adds the first tests that Orca knows of."""
        if not any(map(_is_a_new_test, self._changes)) or self._scripts:
            return False
        return not any(size and suite.is_test(path) for path, (_blob, size) in self._files.items())

    def is_of_the_suite(self, path: str) -> bool:
        return suite.is_test(path) or suite.is_control(path) or path in self._scripts

    def _changes_the_suite(self, change: Difference) -> bool:
        path, content = change.new.path, self._comparison.content
        if suite.is_control(path):
            old, new = (suite.deciding_part(path, content(e)) for e in (change.old, change.new))
            # Even an empty pytest.ini takes the place of the project's own settings.
            return old != new or (change.old.exists != change.new.exists and old == b"")
        if not change.old.exists:  # new data takes nothing from a test, and the code may need it
            return suite.is_test_code(path)
        return self.is_of_the_suite(path)

    def _trees_without(self, changes: list[Difference]) -> list[str]:
        """The second has the new tests too, for a check that demands coverage of the new code."""
        old = list(map(self._put_back, changes))
        beside = [
            replace(each.new, path=suite.name_beside(each.new.path))
            if each.old.exists
            else each.new
            for each in changes
            if each.new.exists and suite.is_test_code(each.new.path)
        ]
        return list(dict.fromkeys(map(self._comparison.tree_with, (old, [*old, *beside]))))

    def _put_back(self, change: Difference) -> Entry:
        if change.old.exists or not change.new.path.endswith(".rs"):
            return change.old
        # The code may declare it as a module, and would not compile without the file.
        nothing = self._comparison.store.everything.git("hash-object", "-w", "--stdin").strip()
        return replace(change.new, blob=nothing)

    @cached_property
    def _files(self) -> dict[str, tuple[str, int]]:
        tree = self._comparison.tree_with(each.old for each in self._since)
        return entries(self._comparison.store, tree)

    @cached_property
    def _scripts(self) -> set[str]:
        def read(path: str) -> bytes:
            return self._comparison.content(Entry(path, "", self._files.get(path, ("", 0))[0]))

        return scripts.run_by(self._check, read)


def is_approved(version: Entry, approvals: Approvals) -> bool:
    path = shown_name(version.path)
    return not approvals.isdisjoint([(path, ""), (path, version.blob)])


def for_the_user(
    comparison: Comparison, in_the_task: list[Difference], before: list[Difference]
) -> list[SuiteChange]:
    shown, own = [], set(in_the_task)
    for place, change in enumerate(dict.fromkeys([*in_the_task, *before])):
        old, new, hunks, cut = change.old, change.new, "", True
        with suppress(GitError):
            if place < MOST_SHOWN:
                blobs = (each.blob if each.exists else "" for each in (old, new))
                hunks, cut = diffs.hunks_between(comparison.store, *blobs)
        shown.append(
            SuiteChange(
                path=shown_name(new.path),
                status=("modified" if new.exists else "deleted") if old.exists else "added",
                before_the_task=change not in own,
                blob=new.blob,
                hunks=redacted(storable(hunks))[:LONGEST_SHOWN],
                cut=cut or len(hunks) > LONGEST_SHOWN,
            )
        )
    return shown


def _is_a_new_test(change: Difference) -> bool:
    return not change.old.exists and suite.is_test(change.new.path)
