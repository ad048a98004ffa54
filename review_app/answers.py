"""How tasks and jobs are described to clients."""

from typing import Any

from django.utils import timezone
from typing_extensions import TypedDict

from review_app.controller.commands import allowed
from review_app.models import Job, Task
from review_app.rules.plan import Criterion, Node
from review_app.rules.scope import Permit, Scope
from review_app.rules.states import Kind
from sessions_app.models import Item

OUTCOME_FIELDS = (
    *("requirement", "criterion_id", "source", "basis", "method", "status"),
    *("finding", "coverage", "limitations", "evidence"),
)
CHECK_FIELDS = (
    *("number", "of_repository", "argv", "cwd", "state", "exit_code", "sandboxed"),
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
    criteria: list[Criterion]
    nodes: list[Node]
    job: str | None
    repair: dict[str, Any] | None
    commands: list[str]


class JobSummary(TypedDict):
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


class JobAnswer(JobSummary):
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
    attempts: list[dict[str, Any]]
    faults: list[dict[str, Any]]
    retries: int
    corrections: int
    seconds: float
    usage: dict[str, float]


def of_task(task: Task) -> TaskAnswer:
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
        "criteria": task.criteria,
        "nodes": task.nodes,
        "job": str(task.job_id) if task.job_id else None,
        "repair": task.repair or None,
        "commands": list(map(str, allowed(task))),
    }


def of_job(job: Job) -> JobSummary:
    return {
        "id": str(job.id),
        "task": None if job.kind == Kind.CHANGE else str(job.task_id),
        "kind": job.kind,
        "state": job.state,
        "verdict": job.verdict or None,
        "skipped": job.skipped,
        "node_id": job.scope["node_id"],
        "attempt": job.scope["attempt"],
        "reviewer_chat": str(job.reviewer_id) if job.reviewer_id else None,
        "created_at": job.created_at.isoformat(),
    }


def of_job_in_detail(job: Job) -> JobAnswer:
    attempt = ("number", "cause", "supplements", "started_at", "deadline_at", "ended_at")
    return {
        **of_job(job),
        "format": job.format,
        "chat": str(job.task.chat_id),
        "card_seq": job.card.seq,
        "agent": job.agent,
        "options": job.options,
        "scope": job.scope,
        "permit": job.permit,
        "settings": job.policy,
        "report": job.finding,
        "evidence": job.evidence,
        "details": job.details,
        "outcomes": list(map(dict, job.outcomes.values(*OUTCOME_FIELDS))),
        "mode": "independent" if job.independent else "log",
        "snapshot": job.snapshot.get("tree"),
        "check_plan": job.check_plan,
        "checks": list(map(dict, job.checks.values(*CHECK_FIELDS))),
        "attempts": list(map(dict, job.attempts.order_by("number").values(*attempt))),
        "faults": list(map(dict, job.faults.values("kind", "message", "response", "at"))),
        "retries": job.retries,
        "corrections": job.corrections,
        "seconds": seconds_run(job),
        "usage": usage_of(job),
    }


def seconds_run(job: Job) -> float:
    now = timezone.now()
    return sum(((a.ended_at or now) - a.started_at).total_seconds() for a in job.attempts.all())


def usage_of(job: Job) -> dict[str, float]:
    """Of the turns that the reviewer ended itself; one that was cut off reports nothing."""
    turns = (
        Item.objects.filter(chat=job.reviewer_id, kind=Item.Kind.TURN) if job.reviewer_id else []
    )
    usage: dict[str, float] = {}
    for turn in turns:
        for name in turn.data.keys() & {"input_tokens", "output_tokens", "cost_usd"}:
            usage[name] = usage.get(name, 0) + turn.data[name]
    return usage
