"""How tasks and reviews are described to clients."""

from typing import Any, NotRequired

from django.utils import timezone
from typing_extensions import TypedDict

from review_app.controller.commands import allowed
from review_app.models import Check, Review, Task
from review_app.rules.plan import Criterion, Node
from review_app.rules.scope import Permit, Scope, SuiteChange
from review_app.rules.states import Purpose
from sessions_app.models import Item

OUTCOME_FIELDS = (
    *("requirement", "criterion_id", "source", "basis", "method", "status"),
    *("finding", "coverage", "limitations", "evidence"),
)
CHECK_FIELDS = (
    *("number", "purpose", "argv", "cwd", "state", "exit_code", "sandboxed", "reused"),
    *("remark", "tail", "started_at", "ended_at"),
)


class TaskAnswer(TypedDict):
    id: str
    chat: str
    objective: str
    phase: str
    pause_reason: str | None
    revision: int
    requirements_version: int
    plan_version: int
    approved: bool
    auto_approve: bool
    lands: NotRequired[bool]
    criteria: list[Criterion]
    nodes: list[Node]
    job: str | None
    repair: dict[str, Any] | None
    commands: list[str]
    # An answer from the ledger may be older than these.
    proof: NotRequired[str | None]
    outdated: NotRequired[bool]
    changes_tests: NotRequired[list[str]]
    blocker: NotRequired[str | None]
    waived_check: NotRequired[str | None]


class ReviewSummary(TypedDict):
    id: str
    task: str | None
    kind: str
    state: str
    verdict: str | None
    skipped: bool
    node_id: str | None
    attempt: int | None
    reviewer_chat: str | None
    created_at: str
    proof: NotRequired[str | None]
    outdated: NotRequired[bool]


class ReviewAnswer(ReviewSummary):
    format: int
    chat: str
    card_seq: int
    agent: str
    options: dict[str, str]
    scope: Scope
    permit: Permit | None
    settings: dict[str, Any]
    report: str
    evidence: list[dict[str, Any]]
    details: dict[str, Any]
    outcomes: list[dict[str, Any]]
    mode: str
    snapshot: str | None
    check_plan: list[dict[str, Any]]
    checks: list[dict[str, Any]]
    changed_files: list[str]
    changed_tests: list[SuiteChange]
    attempts: list[dict[str, Any]]
    faults: list[dict[str, Any]]
    retries: int
    corrections: int
    seconds: float
    usage: dict[str, float]


class CheckAnswer(TypedDict):
    state: str
    succeeded: bool
    exit_code: int | None
    output: str
    remark: str
    command: str
    tree: str | None
    sandboxed: bool
    reused: bool
    outdated: bool
    fails_on_base: bool | None


def serialize_check(check: Check) -> CheckAnswer:
    base = check.on_base if check.failed else None
    return {
        "state": check.state,
        "succeeded": check.succeeded,
        "exit_code": check.exit_code,
        "output": check.stdout + check.stderr or check.tail,
        "remark": check.remark,
        "command": check.command,
        "tree": check.files.get("tree"),
        "sandboxed": check.sandboxed,
        "reused": check.reused,
        "outdated": check.is_outdated,
        "fails_on_base": base.failed if base and (base.failed or base.succeeded) else None,
    }


def serialize_task(task: Task) -> TaskAnswer:
    result = task.result
    return {
        "id": str(task.id),
        "chat": str(task.chat_id),
        "objective": task.objective,
        "phase": task.phase,
        "pause_reason": task.pause_reason or None,
        "revision": task.revision,
        "requirements_version": task.requirements_version,
        "plan_version": task.plan_version,
        "approved": task.approved,
        "auto_approve": task.auto_approve,
        "lands": task.lands,
        "criteria": task.criteria,
        "nodes": task.nodes,
        "job": str(task.review_id) if task.review_id else None,
        "repair": task.repair or None,
        "commands": list(map(str, allowed(task))),
        "proof": result.proof if result else None,
        "outdated": bool(result and result.is_outdated),
        "changes_tests": task.changes_tests,
        "blocker": task.blocker or None,
        "waived_check": task.waived_check or None,
    }


def serialize_review(review: Review) -> ReviewSummary:
    return {
        "id": str(review.id),
        "task": str(review.task_id) if review.task_id else None,
        "kind": review.kind,
        "state": review.state,
        "verdict": review.verdict or None,
        "skipped": review.skipped,
        "node_id": review.scope["node_id"],
        "attempt": review.scope["attempt"],
        "reviewer_chat": str(review.reviewer_id) if review.reviewer_id else None,
        "created_at": review.created_at.isoformat(),
        "proof": (proof := review.proof),
        "outdated": bool(proof and review.is_outdated),
    }


def serialize_review_in_detail(review: Review) -> ReviewAnswer:
    attempt = ("number", "cause", "supplements", "started_at", "deadline_at", "ended_at")
    return {
        **serialize_review(review),
        "format": review.format,
        "chat": str(review.chat_id),
        "card_seq": review.card.seq,
        "agent": review.agent,
        "options": review.options,
        "scope": review.scope,
        "permit": review.permit,
        "settings": review.policy,
        "report": review.finding,
        "evidence": review.evidence,
        "details": review.details,
        "outcomes": list(map(dict, review.outcomes.values(*OUTCOME_FIELDS))),
        "mode": "independent" if review.independent else "log",
        "snapshot": review.snapshot.get("tree"),
        "check_plan": review.check_plan,
        "checks": [
            {**check, "of_repository": check["purpose"] == Purpose.CHECK}
            for check in review.checks.values(*CHECK_FIELDS)
        ],
        "changed_files": review.survey.get("files", []),
        "changed_tests": review.survey["suite_changes"] if review.fails_old_tests else [],
        "attempts": list(map(dict, review.attempts.order_by("number").values(*attempt))),
        "faults": list(map(dict, review.faults.values("kind", "message", "response", "at"))),
        "retries": review.retries,
        "corrections": review.corrections,
        "seconds": seconds_run(review),
        "usage": usage_of(review),
    }


def seconds_run(review: Review) -> float:
    now = timezone.now()
    return sum(((a.ended_at or now) - a.started_at).total_seconds() for a in review.attempts.all())


def usage_of(review: Review) -> dict[str, float]:
    """Of the turns that the reviewer ended itself; one that was cut off reports nothing."""
    turns = (
        Item.objects.filter(chat=review.reviewer_id, kind=Item.Kind.TURN)
        if review.reviewer_id
        else []
    )
    usage: dict[str, float] = {}
    for turn in turns:
        for name in turn.data.keys() & {"input_tokens", "output_tokens", "cost_usd"}:
            usage[name] = usage.get(name, 0) + turn.data[name]
    return usage
