"""Opening a review, and the ways in which one ends without being applied."""

from copy import deepcopy
from dataclasses import asdict

from django.utils import timezone

from orca_web.platform.review_settings import Settings, reviewer_of
from review_app.controller.transaction import changing_reviewer, count, save_review
from review_app.models import Review, Task
from review_app.models.settings import settings_of
from review_app.rules import plan
from review_app.rules.plan import Criterion, Node
from review_app.rules.scope import Permit, Scope
from review_app.rules.states import (
    JUDGING,
    OF_WORK,
    Cause,
    CheckMove,
    NodeMove,
    NodeState,
    ReviewKind,
    ReviewMove,
    ReviewState,
)
from sessions_app.actions.chats import prompting
from sessions_app.actions.chats.delivery import withdraw_prompts
from sessions_app.actions.chats.journal import add_item
from sessions_app.actions.chats.options import options_in_use
from sessions_app.models import Chat
from sessions_app.models.choices import move_rows

CARD = "review"


def create_review(chat: Chat, kind: ReviewKind, scope: Scope, task: Task | None = None) -> Review:
    settings, agent, options, check_command = _setup(chat, kind)
    asked_for = kind in OF_WORK and settings.review_verification == "independent"
    review = chat.reviews.create(
        task=task,
        kind=kind,
        card=add_item(chat, CARD),
        scope=scope,
        policy=asdict(settings),
        independent=asked_for or kind == ReviewKind.CHANGE,
        check_command=check_command,
        check_waived=bool(check_command and task and task.has_waived_the_check),
        agent=agent,
        options=options,
    )
    review.card.data = {"job": str(review.id)}
    return review


def open_review(
    task: Task,
    kind: ReviewKind,
    *,
    node: Node | None = None,
    report: str = "",
    proposed: tuple[list[Criterion], list[Node], list[str]] | None = None,
) -> Review:
    """An observation that is still open is overtaken. A final one may be a node's too."""
    void(task)
    if task.review:
        save_review(task.review)
    drafted = proposed or (task.criteria, task.nodes, task.changes_tests)
    scope = _scope(task, kind, node, report, *drafted)
    same = {"scope__requirements_version": task.requirements_version, "kind": kind}
    if node:
        same |= {f"scope__{n}": scope.get(n) for n in ("plan_version", "node_id", "attempt")}
    task.review = review = create_review(task.chat, kind, scope, task)
    review.permit = permit_now(task)
    if not review.observes:
        review.resubmissions = task.reviews.filter(**same, state=ReviewState.APPLIED).count()
        withdraw_prompts(task.chat)
        for streak in ("rounds", "idle", "cut_short"):
            count(task, streak, False)
    if node and kind in OF_WORK:
        plan.move(node, NodeMove.REPORT)
    task.turn_wanted &= review.observes
    task.note("review_queued", kind)
    return review


def open_again(task: Task, review: Review) -> None:
    """A new review of the same thing, set up as things are now."""
    scope = review.scope
    drafted = (scope["criteria"], scope["nodes"], scope.get("changes_tests", []))
    again = open_review(
        task,
        ReviewKind(review.kind),
        node=plan.find(task.nodes, scope["node_id"]) if scope["node_id"] else None,
        report=scope["report"],
        proposed=drafted if review.kind == ReviewKind.PLAN else None,
    )
    again.permit = review.permit


def retry_in_place(review: Review) -> bool:
    """Not with another reviewer or other settings, since a review keeps its own."""
    same = _setup(review.chat, review.kind) == (
        review.settings,
        review.agent,
        review.options,
        review.check_command,
    )
    # One that never began may have failed on a limit, or on a sandbox that has been mended.
    if same and review.reviewer_id:
        review.move(ReviewMove.REQUEUE)
        review.next_cause, review.files_in_doubt = Cause.MANUAL, True
    return review.is_open


def _setup(chat: Chat, kind: str) -> tuple[Settings, str, dict[str, str], str]:
    """The settings, reviewer, options and check of one that is opened now."""
    repository = chat.worktree.repository
    settings = settings_of(repository.id)
    reviewer = reviewer_of(settings.reviewer_model, chat.agent, options_in_use(chat))
    return settings, *reviewer, repository.check_command if kind in OF_WORK else ""


def permit_now(task: Task) -> Permit:
    return Permit(
        running=not task.pause_reason,
        requirements_version=task.requirements_version,
        plan_version=task.plan_version,
        approved=task.approved,
    )


def void(task: Task) -> None:
    """The open review, if there is one, changes nothing. It keeps any report that it has."""
    if review := task.open_review:
        void_review(review)
    for node in task.nodes:
        if node["state"] == NodeState.REVIEWING:
            plan.move(node, NodeMove.LOSE_REVIEW)


def void_review(review: Review) -> None:
    end_attempt(review)
    review.move(ReviewMove.VOID)
    review.note("review_stale", review.kind)


def suspend(review: Review) -> None:
    """Its next attempt gets the time that this one had left."""
    end_attempt(review)
    if review.state in JUDGING:
        review.move(ReviewMove.REQUEUE)
        review.next_cause = Cause.RESUME
    review.due_at, review.files_in_doubt = None, True


def end_attempt(review: Review, *, checks_go_on: bool = False) -> None:
    if not checks_go_on:  # their threads see this, and end them
        move_rows(review.checks.all(), CheckMove.CANCEL, ended_at=timezone.now())
    review.attempts.filter(ended_at=None).update(ended_at=timezone.now())
    if review.reviewer_id:
        with changing_reviewer(review) as reviewer:
            prompting.dismiss(reviewer)


def _scope(
    task: Task,
    kind: ReviewKind,
    node: Node | None,
    report: str,
    criteria: list[Criterion],
    nodes: list[Node],
    changes_tests: list[str],
) -> Scope:
    cited = (criterion["provenance"]["source_seq"] for criterion in criteria)
    alone = None if kind == ReviewKind.FINAL else node
    applying = [c for c in criteria if alone is None or c["id"] in alone["criterion_ids"]]
    ids = {criterion["id"] for criterion in applying if kind in OF_WORK}
    return Scope(
        epoch=task.chat.epoch,
        task_id=str(task.id),
        requirements_version=task.requirements_version,
        plan_version=task.plan_version,
        node_id=node["id"] if node else None,
        attempt=node["attempt"] if node else None,
        objective=task.objective,
        criteria=applying,
        nodes=deepcopy(nodes),
        report=report,
        commands=[each for each in task.named_commands if each["criterion_id"] in ids],
        changes_tests=changes_tests,
        bound=sorted({task.request_seq, *filter(None, cited)}),
        task_from=task.first_seq,
        attempt_from=(node["began_at_seq"] if node else None) or task.first_seq,
        changes_from=max(task.reviewed_seq + 1, task.first_seq),
        cutoff=0,
        cut_at="",
    )
