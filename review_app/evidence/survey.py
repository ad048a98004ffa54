"""What Orca finds in a review's snapshot: its diff, and the trees to run the tests on."""

from contextlib import suppress
from dataclasses import dataclass, replace

from orca_web.platform.text import storable
from review_app.evidence.comparison import Comparison
from review_app.evidence.earlier_tests import Approvals, EarlierTests, for_the_user, is_approved
from review_app.evidence.files import Files, described, hunks_of
from review_app.rules import suite
from review_app.rules.scope import Survey
from sessions_app.git import changes
from sessions_app.git.errors import GitError
from sessions_app.git.snapshots.store import Store
from sessions_app.git.trees import shown_name
from sessions_app.models import Worktree

MOST_LISTED, MOST_SHOWN = 1000, 60  # files
BUDGET, LONGEST_DIFF, LONGEST_WIDENED = 40_000, 12_000, 5000  # characters: in all, and for one file


@dataclass(frozen=True)
class Question:
    """The moments are snapshots from before a turn, and empty if there is none."""

    task_began: str = ""
    attempt_began: str = ""
    check_command: str = ""
    approved: Approvals = frozenset()  # in this task
    approved_before: Approvals = frozenset()


def surveyed(files: Files, worktree: Worktree, question: Question) -> Files:
    if not files.pinned:
        return files
    try:
        comparison = Comparison(worktree, files.pinned, question.task_began)
        surveys = {**files.surveys, question: _survey(comparison, question)}
        return replace(files, surveys=surveys, changed_at=comparison.last_change())
    except (GitError, OSError) as error:
        return Files(trouble=storable(str(error)))


def _survey(comparison: Comparison, question: Question) -> Survey:
    both = at_start, on_base = _earlier_tests(comparison, question)
    began = comparison.moment(question.attempt_began)
    since = began.files if began else comparison.base_tree
    found = changes.changes_between(comparison.store, since, comparison.tree)
    files = sorted(found.files, key=lambda each: not at_start.is_of_the_suite(each.path))
    code = [e.old for e in comparison.since_base if not at_start.is_of_the_suite(e.new.path)]
    own = {shown_name(each.new.path) for each in comparison.since_base}
    adds_tests = any(e.added and e.path in own and suite.is_test_code(e.path) for e in files)
    approved = (each.new for each in (*at_start.approved, *on_base.approved))
    return Survey(
        since=since,
        files=list(map(described, files[:MOST_LISTED])),
        unlisted=found.unlisted + len(files[MOST_LISTED:]),
        hunks=_hunks_within_budget(comparison.store, files),
        base=comparison.base_tree,
        old_tests=[trees for each in both if not each.are_missing for trees in each.trees()],
        unknown_tests=[trees for each in both if each.are_missing for trees in each.trees()],
        new_tests=comparison.tree_with(code) if adds_tests and code else "",
        suite_changes=for_the_user(comparison, at_start.doubted, on_base.doubted),
        approved_changes={shown_name(each.path): each.blob for each in approved},
    )


def _earlier_tests(comparison: Comparison, question: Question) -> tuple[EarlierTests, EarlierTests]:
    """The start has the user's own new tests, and the base those that earlier work has spoilt."""
    check, approved = question.check_command, question.approved | question.approved_before
    # An earlier approval must not let this task undo what the user has written since.
    in_the_task = question.approved if comparison.start else approved
    # From a version that a user has approved, the tests as they were at the start take over.
    settled = {
        (shown_name(each.new.path), "")
        for each in comparison.since_start
        if comparison.start and is_approved(each.old, approved)
    }
    return (
        EarlierTests(comparison, comparison.since_start, check, in_the_task),
        EarlierTests(comparison, comparison.since_base, check, approved | settled),
    )


def _hunks_within_budget(store: Store, files: list[changes.ChangedFile]) -> list[tuple[str, str]]:
    """What room is left goes to the rest of each changed function, where most defects show."""
    shown, room = {}, BUDGET
    small = [each for each in files if each.added + each.removed < LONGEST_DIFF // 10][:MOST_SHOWN]
    for change in small:
        with suppress(GitError):  # one long line of many megabytes
            hunks = hunks_of(store, change)
            if hunks and len(hunks) <= min(room, LONGEST_DIFF):
                shown[change.path] = hunks
                room -= len(hunks)
    for change in small:
        if change.path in shown and change.status == "modified":
            wide = hunks_of(store, change, whole_functions=True) or shown[change.path]
            if len(wide) <= min(LONGEST_WIDENED, room + len(shown[change.path])):
                room -= len(wide) - len(shown[change.path])
                shown[change.path] = wide
    return list(shown.items())
