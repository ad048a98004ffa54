"""What Orca establishes by itself, before a reviewer is called. No verdict can overrule it."""

from collections.abc import Iterable, Sequence

from review_app import prompts
from review_app.controller.checks import add_check, in_bash
from review_app.evidence.survey import Question
from review_app.models import Check, Review, Task
from review_app.rules.plan import Criterion
from review_app.rules.scope import NamedCommand
from review_app.rules.states import DECIDING, CheckState, Purpose, ReviewKind, ReviewMove, Verdict
from review_app.rules.suite import SHORT_OF_COVERAGE
from sessions_app.models import Chat


class _Running(Exception):
    pass


def question_of(review: Review) -> Question:
    """A change that a user approved in this worktree is not put to them again by a later task."""
    chat, task_began, attempt_began = review.chat, "", ""
    tasks = Task.objects.filter(chat__worktree=chat.worktree_id).exclude(approved_tests={})
    before = frozenset(pair for task in tasks for pair in task.approved_tests.items() if pair[1])
    approved = frozenset(review.task.approved_tests.items() if review.task else ())
    if review.task:
        task_began = attempt_began = _files_at(chat, review.scope["task_from"])
    if review.kind == ReviewKind.NODE:
        attempt_began = _files_at(chat, review.scope["attempt_from"])
    return Question(task_began, attempt_began, review.check_command, approved, before)


def have_all_run(review: Review) -> bool:
    """Asks for the next run, if one is left."""
    try:
        _run_in_order(review)
    except _Running:
        return False
    return True


def broken_run(review: Review) -> Check | None:
    """One that only informs may break."""
    needed = (*DECIDING, Purpose.OLD_TESTS)
    return review.checks.filter(purpose__in=needed, state=CheckState.BROKEN).first()


def object_if_disproved(review: Review) -> bool:
    """Sends the work back if no reviewer could pass it. A /review's findings are still wanted."""
    if review.kind == ReviewKind.CHANGE or not review.can_run:
        return False
    unproved = []
    if review.kind == ReviewKind.FINAL and not review.independent:
        unproved = [c for c in _at_runtime(review.scope["criteria"]) if not runs_proving(review, c)]
    named = review.checks.filter(purpose=Purpose.NAMED)
    if check_forbids_a_pass(review) or any(run.failed for run in named):
        unproved = []
    elif not unproved:
        return False
    review.verdict, review.finding = Verdict.REVISE, prompts.objection(review, unproved)
    review.move(ReviewMove.OBJECT)
    review.note("review_submitted", f"{review.kind}, by Orca")
    return True


def check_forbids_a_pass(review: Review) -> bool:
    check = review.repository_check
    may_fail = review.kind == ReviewKind.NODE or review.check_waived
    return bool(check and not check.succeeded and not may_fail)


def runs_proving(review: Review, criterion: Criterion) -> list[int]:
    """The numbers of those that the agent named for it, or else of the repository's check."""
    named = _commands(review.scope.get("commands", []), [criterion])
    passed = [run for run in review.checks.filter(purpose__in=DECIDING) if run.succeeded]
    own = [run.number for run in passed if run.command in named]
    return own or [run.number for run in passed if run.purpose == Purpose.CHECK]


def without_a_command(task: Task, criteria: Sequence[Criterion]) -> list[str]:
    """The runtime criteria that Orca could prove by a run, if it were told what to run."""
    repository = task.chat.worktree.repository
    has_check = repository.check_command and not task.has_waived_the_check
    if has_check or not repository.can_run_checks or task.settings.review_verification != "log":
        return []
    return [c["id"] for c in _at_runtime(criteria) if not _commands(task.named_commands, [c])]


def _run_in_order(review: Review) -> None:
    """Each call gets one run further. It ends as soon as the work is sure to go back."""
    if not review.can_run:
        return
    command, survey = review.check_command, review.survey
    passed = bool(command) and _run(review, Purpose.CHECK, command)
    if command and not passed:
        _run(review, Purpose.BASE, command, survey["base"])
        if check_forbids_a_pass(review):
            return
    named = _commands(review.scope.get("commands", []), review.scope["criteria"])
    for each in named:
        if not ((each == command and passed) or _run(review, Purpose.NAMED, each)):
            return
    if review.kind == ReviewKind.NODE:
        return
    tests = command if passed else "\n".join(named)
    # A named command may run just a new test, so it stands in only if an old one has changed.
    changed = any(each["status"] != "added" for each in survey["suite_changes"])
    if passed or (review.check_waived and tests and changed):
        _run_old_tests(review, tests)
    # Their failing says little if the base fails without them too.
    tree = survey["new_tests"]
    if tests and tree and not _run(review, Purpose.NEW_TESTS, tests, tree) and passed:
        _run(review, Purpose.BASE, command, survey["base"])


def _run_old_tests(review: Review, command: str) -> None:
    survey, wanted = review.survey, review.survey["old_tests"]
    # A check may fail because it finds no tests, and then it had none to guard.
    if survey["unknown_tests"] and _run(review, Purpose.BASE, review.check_command, survey["base"]):
        wanted = [*wanted, *survey["unknown_tests"]]
    for trees in wanted:
        if not _passes_on_one(review, command, trees):
            return


def _passes_on_one(review: Review, command: str, trees: list[str]) -> bool:
    for tree in trees:
        run = _ended_run(review, Purpose.OLD_TESTS, command, tree)
        if run.succeeded or not SHORT_OF_COVERAGE.search(run.stdout + run.stderr):
            return run.succeeded
    return False


def _run(review: Review, purpose: Purpose, command: str, tree: str = "") -> bool:
    """Whether it succeeded."""
    return _ended_run(review, purpose, command, tree or review.snapshot["tree"]).succeeded


def _ended_run(review: Review, purpose: Purpose, command: str, tree: str) -> Check:
    runs = review.checks.filter(purpose=purpose).exclude(state=CheckState.CANCELLED)
    found = (run for run in runs if (run.command, run.files["tree"]) == (command, tree))
    run = next(found, None) or add_check(review, in_bash(command), purpose, tree=tree)
    if run.unfinished:
        raise _Running
    return run


def _commands(named: Iterable[NamedCommand], criteria: Iterable[Criterion]) -> list[str]:
    ids = {criterion["id"] for criterion in criteria}
    return list(dict.fromkeys(each["command"] for each in named if each["criterion_id"] in ids))


def _at_runtime(criteria: Iterable[Criterion]) -> list[Criterion]:
    return [each for each in criteria if each["evidence_kind"] == "runtime"]


def _files_at(chat: Chat, seq: int) -> str:
    """The snapshot from before the first turn that began there or later."""
    turns = chat.messages.filter(item__seq__gte=seq).exclude(tree_before="").order_by("item__seq")
    return turns.values_list("tree_before", flat=True).first() or ""
