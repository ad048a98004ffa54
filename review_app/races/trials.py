"""Running each entrant's tests on the others.

The results inform the judge, and rule out nobody, since a test may name what only its own
entrant has.
"""

from contextlib import suppress
from typing import NamedTuple

from review_app.controller.checks import add_trial_check
from review_app.evidence.comparison import Comparison
from review_app.models import Entrant
from review_app.rules import suite
from sessions_app.git.errors import GitError
from sessions_app.git.trees import Entry
from sessions_app.runtime.jobs.work import Work
from sessions_app.runtime.sandbox.detours import guarding_git


class Wanted(NamedTuple):
    entrant: Entrant
    tests_of: Entrant | None  # or else the project's, as they were
    tree: str


def plan(work: Work, entrants: list[Entrant]) -> list[Wanted]:
    """Only those that passed are tried, but with the tests of those that failed too."""
    passed = [each for each in entrants if each.may_rank and each.own_check]
    tests = {each: _tests_of(work, each) for each in entrants if passed and each.has_changes}
    wanted = []
    for entrant in passed:
        if earlier := entrant.survey["old_tests"]:
            wanted.append(Wanted(entrant, None, earlier[0][0]))
        for other in (each for each in tests if tests[each] and _may_lend(each, entrant)):
            with suppress(GitError, OSError):  # a worktree has just been removed
                tree = Comparison(entrant.chat.worktree, entrant.snapshot).tree_with(tests[other])
                wanted.append(Wanted(entrant, other, tree))
    return wanted


def add(wanted: Wanted) -> None:
    entrant, worktree = wanted.entrant, wanted.entrant.chat.worktree
    files = entrant.snapshot | {"tree": wanted.tree}
    run = add_trial_check(worktree, files, f"trials of {worktree.id}")
    entrant.trials.create(tests_of=wanted.tests_of, run=run)


def _may_lend(lender: Entrant, to: Entrant) -> bool:
    """The check of an unconfined worktree sees more than a sandbox's code may."""
    return lender != to and to.chat.worktree.is_confined >= lender.chat.worktree.is_confined


def _tests_of(work: Work, entrant: Entrant) -> list[Entry]:
    """With their data and helpers. Empty if it has written no test."""
    try:
        with guarding_git(work.context, entrant.chat.worktree_id):
            changes = Comparison(entrant.chat.worktree, entrant.snapshot).since_base
    except (GitError, OSError):
        return []
    own = [each.new for each in changes if each.new.exists and suite.is_test(each.new.path)]
    return own if any(suite.is_test_code(each.path) for each in own) else []
