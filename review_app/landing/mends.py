"""Holding what an agent changed, to get its branch in, against the tests as they were."""

from functools import cached_property

from review_app.evidence.comparison import Comparison
from review_app.evidence.earlier_tests import EarlierTests, for_the_user
from review_app.landing.checking import Checker
from review_app.landing.trains import Car
from review_app.models import Check
from review_app.rules.scope import Pinned, SuiteChange
from review_app.rules.suite import SHORT_OF_COVERAGE
from sessions_app.git.command import git_line
from sessions_app.git.refs import find_commit
from sessions_app.git.shipping import merging
from sessions_app.git.snapshots.store import Held
from sessions_app.git.trees import Difference, differences_between


class Mend:
    def __init__(self, car: Car, check_command: str) -> None:
        self._car, self._landing, self._command = car, car.landing, check_command
        self._folder = car.landing.worktree.repository.path

    def failure(self, checker: Checker) -> Check | None:
        if not (self._landing.first_tip and find_commit(self._folder, self._landing.first_tip)):
            return None
        for trees in (trees for tests in self._earlier_tests for trees in tests.trees()):
            for tree in trees:
                self._comparison.store.hand_back(Held([tree]), known=[self._comparison.tree])
                run = checker.run([self._car], self._car.commit, tree)
                if run.succeeded or not SHORT_OF_COVERAGE.search(run.stdout + run.stderr):
                    break
            if not run.succeeded:
                return run
        return None

    @property
    def suite_changes(self) -> list[SuiteChange]:
        doubted = [change for tests in self._earlier_tests for change in tests.doubted]
        return for_the_user(self._comparison, doubted, [])

    @cached_property
    def _comparison(self) -> Comparison:
        tree = git_line(self._folder, "rev-parse", f"{self._car.commit}^{{tree}}")
        pinned = Pinned(tree=tree, base=self._car.onto, unheld=[], unheld_stamp="")
        return Comparison(self._landing.worktree, pinned)

    @cached_property
    def _earlier_tests(self) -> list[EarlierTests]:
        """As git alone would have merged them. Where it could not, as each side had them."""
        sides = (self._car.onto, self._landing.first_tip)
        unaided, conflicts = merging.merged_tree(self._folder, *sides)
        disputed = set(conflicts or ())
        others = [each for each in self._since(unaided) if each.new.path not in disputed]
        approvals = frozenset(self._landing.approved_tests.items())
        found = (
            EarlierTests(
                self._comparison,
                [*others, *(each for each in self._since(side) if each.new.path in disputed)],
                self._command,
                approvals,
            )
            for side in sides
        )
        distinct = {tuple(tests.doubted): tests for tests in found if not tests.are_missing}
        return list(distinct.values())

    def _since(self, earlier: str) -> list[Difference]:
        objects = self._comparison.store.everything
        return differences_between(objects, earlier, self._comparison.tree)
