"""What a decision does to its task. This is the only place where anything is accepted."""

from copy import deepcopy

from django.utils import timezone

from review_app import prompts
from review_app.controller import landings
from review_app.controller.attempts import work_has_moved_on
from review_app.controller.pausing import pause
from review_app.controller.reviews import permit_now, void
from review_app.controller.transaction import count, current_phase, start_observing
from review_app.evidence.files import Files
from review_app.models import Review, Task
from review_app.rules import plan
from review_app.rules.scope import SuiteChange
from review_app.rules.states import (
    OF_WORK,
    WORKING,
    Cause,
    NodeMove,
    Pause,
    Phase,
    ReviewKind,
    ReviewMove,
    TaskMove,
    Verdict,
)
from review_app.rules.verification import capabilities_needed
from sessions_app.actions.chats import prompting

MOST_REVISIONS = 3
NODE_MOVES = {
    Verdict.PASS: NodeMove.PASS,
    Verdict.REVISE: NodeMove.SEND_BACK,
    Verdict.NEEDS_USER: NodeMove.ASK_USER,
}


def apply(task: Task, review: Review, files: Files | None) -> None:
    if not review.fits(task) or work_has_moved_on(review, files):
        void(task)
        pause(task, Pause.STALE)
        return
    if review.would_complete and unapproved_tests(task, review):
        pause(task, Pause.TESTS_CHANGED)  # the decision is kept, and waits for the user's
        return
    permitted = _permits_going_on(task, review)  # before a plan's pass moves the versions
    review.move(ReviewMove.APPLY)
    task.note("review_applied", f"{review.kind}: {review.verdict}")
    task.reviewed_seq = review.scope["cutoff"]
    start_observing(task)
    _take_effect(task, review)

    sent_back = review.verdict == Verdict.REVISE and review.kind != ReviewKind.PLANNING
    revisions = count(task, f"revise {review.kind} {review.scope['node_id']}", sent_back)
    stalled = review.kind == ReviewKind.PLANNING and _planning_has_stalled(task, review)
    if review.verdict == Verdict.NEEDS_USER:
        pause(task, Pause.NEEDS_USER)
    elif revisions >= MOST_REVISIONS:
        pause(task, Pause.REVISIONS)
    elif stalled:
        pause(task, Pause.NO_PROGRESS)
    elif not permitted and current_phase(task) in WORKING:
        pause(task, Pause.RECOVERED)
    elif review.observes and review.verdict == Verdict.REVISE and task.chat.in_turn:
        prompting.prompt(task.chat, prompts.for_primary(task), steer=True)
        task.continued_revision = task.revision


def accept_plan(task: Task, review: Review, *, approved: bool) -> None:
    task.criteria, task.nodes = deepcopy((review.scope["criteria"], review.scope["nodes"]))
    task.changes_tests, task.named_commands = review.scope.get("changes_tests", []), []
    task.plan_version += 1
    task.plan_accepted_at, task.streaks = timezone.now(), {"turns": task.streaks.get("turns", 0)}
    task.move(TaskMove.ACCEPT_PLAN)
    task.approved = False
    stated = review.details.get("required_capabilities", ())
    task.capabilities = capabilities_needed(task.criteria, stated)
    task.reviewer_sees = review.reviewer is None or review.reviewer.takes_images
    if approved and not task.lacking:
        approve(task, "in advance", seen=False)


def unapproved_tests(task: Task, review: Review) -> list[SuiteChange]:
    changes = review.survey["suite_changes"] if review.fails_old_tests else []
    return [each for each in changes if task.approved_tests.get(each["path"]) != each["blob"]]


def approve(task: Task, how: str, *, seen: bool = True) -> None:
    """A plan may change the tests that it names only if the user has seen it."""
    task.approved_tests |= dict.fromkeys(task.changes_tests if seen else (), "")
    task.move(TaskMove.APPROVE)
    task.approved = True
    task.note("approved", how)


def _take_effect(task: Task, review: Review) -> None:
    passed = review.verdict == Verdict.PASS
    if review.kind == ReviewKind.PLAN and passed:
        accept_plan(task, review, approved=task.approved or task.auto_approve)
    elif review.kind == ReviewKind.PLAN and task.stage == Phase.AWAITING_APPROVAL:
        task.move(TaskMove.WITHDRAW_PLAN)  # the agent itself no longer stands by the plan before
    elif review.kind in OF_WORK and review.scope["node_id"]:
        node = plan.find(task.nodes, review.scope["node_id"])
        plan.move(node, NODE_MOVES[Verdict(review.verdict)])
    if review.would_complete:
        task.approved_tests |= review.survey.get("approved_changes", {})
        task.move(TaskMove.COMPLETE)
        if task.lands and landings.lands_locally(task.chat.worktree):
            landings.add_reviewed(review)


def _permits_going_on(task: Task, review: Review) -> bool:
    recovered = review.attempts.filter(cause__in=[Cause.RETRY, Cause.MANUAL]).exists()
    if recovered and not review.settings.resume_after_review_recovery:
        return False
    return bool(review.permit == permit_now(task))


def _planning_has_stalled(task: Task, review: Review) -> bool:
    facts, unknowns = review.details["facts"], review.details["unknowns"]
    added = [fact for fact in facts if fact not in task.facts]
    advanced = review.details["progress"] and (added or set(task.unknowns) - set(unknowns))
    task.facts, task.unknowns = [*task.facts, *added], unknowns
    return count(task, "stalled", not advanced) >= review.settings.max_planning_without_progress
