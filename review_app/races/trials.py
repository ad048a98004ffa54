"""Running each entrant's tests on the others. The results inform the judge, and rule out nobody,
since a test may name what only its own entrant has."""

from review_app.controller.checks import add_trial_check
from review_app.evidence.comparison import Comparison
from review_app.models import Entrant
from review_app.rules import suite
from sessions_app.git.trees import Entry
from sessions_app.runtime.jobs.work import Work
from sessions_app.runtime.sandbox.detours import guarding_git


def plan(work: Work, entrants: list[Entrant]) -> list[tuple[Entrant, Entrant | None, str]]:
    """Whose code, whose tests, and the tree that has both. Only those that passed are tried."""
    passed = [each for each in entrants if each.may_rank and each.race.check_command]
    tests = {each: _tests_of(work, each) for each in entrants if passed and each.has_changes}
    wanted: list[tuple[Entrant, Entrant | None, str]] = []
    for entrant in passed:
        if earlier := entrant.survey["old_tests"]:
            wanted.append((entrant, None, earlier[0][0]))
        comparison = Comparison(entrant.chat.worktree, entrant.snapshot)
        others = (other for other, theirs in tests.items() if theirs and other != entrant)
        wanted += [(entrant, other, comparison.tree_with(tests[other])) for other in others]
    return wanted


def add(entrant: Entrant, tests_of: Entrant | None, tree: str) -> None:
    files, key = entrant.snapshot | {"tree": tree}, f"trials of {entrant.race_id}"
    entrant.trials.create(tests_of=tests_of, run=add_trial_check(entrant.chat.worktree, files, key))


def _tests_of(work: Work, entrant: Entrant) -> list[Entry]:
    """With their data and helpers. Empty if it has written no test."""
    with guarding_git(work.context, entrant.chat.worktree_id):
        changes = Comparison(entrant.chat.worktree, entrant.snapshot).since_base
    own = [each.new for each in changes if each.new.exists and suite.is_test(each.new.path)]
    return own if any(suite.is_test_code(each.path) for each in own) else []
