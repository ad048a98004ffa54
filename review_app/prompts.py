"""What the supervisor says to the agents. The words are in `templates/prompts`."""

import json
import re
from collections.abc import Iterable
from datetime import timedelta
from functools import cache
from typing import Any

from django.conf import settings
from django.template import Context, Engine

from orca_web.platform.text import fenced
from review_app.evidence import events, index
from review_app.models import Check, Fault, Review, Task
from review_app.rules import plan
from review_app.rules.states import NodeState, Phase, ReviewKind, ReviewState, Verdict
from sessions_app.rules.messages import Origin


@cache
def _engine() -> Engine:
    """Apart from the pages' own, whose libraries a worker has no use for."""
    return Engine(dirs=[str(settings.PROMPTS_DIR)], autoescape=False)


def render(name: str, **context: Any) -> str:
    template = _engine().get_template(f"{name}.txt")
    text = template.render(Context(context, autoescape=False, use_l10n=False))
    return re.sub(r"\n{3,}", "\n\n", text).strip()


def next_action(task: Task) -> str:
    return render(
        "next_action",
        task=task,
        review=task.open_review,
        running=plan.running(task.nodes),
        ready=plan.ready(task.nodes),
    )


def for_primary(task: Task) -> str:
    applied = task.reviews.filter(
        state=ReviewState.APPLIED, scope__requirements_version=task.requirements_version
    )
    confirmed = plan.confirmed(task.criteria, task.nodes)
    last = task.review
    if last and last.scope["requirements_version"] != task.requirements_version:
        last = None
    if last and last.would_complete and last.state == ReviewState.APPLIED:
        last = None  # the task has been reopened since
    return render(
        "primary",
        task=task,
        planning=task.stage == Phase.PLANNING,
        cut_short=task.chat.turns.filter(id=task.seen_turn, cut_short=True).exists(),
        review=last,
        outcomes=last.outcomes.exclude(status="satisfied") if last else (),
        confirmed=[c for c in task.criteria if c["id"] in confirmed],
        pending=[c for c in task.criteria if c["id"] not in confirmed],
        revisions=applied.filter(verdict=Verdict.REVISE).count(),
        next_action=next_action(task),
        **_repository_check(last),
    )


def for_reviewer(review: Review, time: timedelta) -> str:
    """Whole on every attempt, since an agent that was cut off may have saved nothing."""
    scope = review.scope
    node = plan.find(scope["nodes"], scope["node_id"]) if scope["node_id"] else None
    listing = {ReviewKind.NODE: "current-attempt", ReviewKind.PROGRESS: "changes"}.get(
        ReviewKind(review.kind)
    )
    page = (
        {}
        if review.independent
        else index.page(review, listing or "current-task", limit=index.MOST_ROWS, newest=True)
    )
    resolved = [
        {
            "id": each["id"],
            "title": each["title"],
            "state": each["state"],
            "seqs": _cited(review, each),
        }
        for each in scope["nodes"]
        if each["state"] in plan.RESOLVED and (node is None or each["id"] in node["depends_on"])
    ]
    check = review.repository_check
    said = events.events_of(review).filter(seq__gt=scope["task_from"], message__origin=Origin.USER)
    drafted = ("id", "title", "description", "criterion_ids", "depends_on", "state")
    shown = [node] if node and review.kind == ReviewKind.NODE else scope["nodes"]
    brief = {
        "objective": scope["objective"],
        "criteria": scope["criteria"],
        "nodes": [{name: each.get(name) for name in drafted} for each in shown],
        "resolved_nodes": resolved,
        "report": "" if review.independent and not review.observations else scope["report"],
        "repository_check": _described(check) | {"output_ends": check.tail} if check else None,
        "your_check_plan": review.check_plan,
        "frozen_observations": {name: each["status"] for name, each in review.observations.items()},
        "your_runs": [_described(each) for each in review.checks.filter(of_repository=False)],
        "known_facts": review.task.facts
        if review.task and review.kind == ReviewKind.PLANNING
        else [],
        "open_unknowns": review.task.unknowns
        if review.task and review.kind == ReviewKind.PLANNING
        else [],
    }
    return render(
        "reviewer",
        review=review,
        scope=scope,
        again=review.attempts.exists(),
        read=_listed(review.reads.filter(source="event").values_list("seq", flat=True)),
        said=_listed(set(said.values_list("seq", flat=True)) - set(scope["bound"])),
        bound=_listed(scope["bound"]),
        seconds=round(time.total_seconds()),
        # As JSON, so that nothing in it can pass for a part of this prompt.
        brief=[_line({name: value}) for name, value in brief.items() if value],
        index=page and page | {"rows": list(map(_line, page["rows"]))},
        check=check,
        can_run=review.chat.worktree.repository.can_run_checks,
    )


def for_repair(review: Review, fault: Fault) -> str:
    return render("reviewer_repair", review=review, fault=fault)


def findings(review: Review) -> str:
    outcomes = review.outcomes.exclude(status="satisfied")
    return render("findings", review=review, outcomes=outcomes, **_repository_check(review))


def _repository_check(review: Review | None) -> dict[str, Any]:
    check = review.repository_check if review else None
    return {"check": check, "check_output": fenced(check.tail) if check else ""}


def _described(check: Check) -> dict[str, object]:
    about = {"check_id": check.number, "command": str(check), "state": check.state}
    return about | {"exit_code": check.exit_code}


def _cited(review: Review, node: plan.Node) -> list[int]:
    if node["state"] != NodeState.PASSED or review.independent or not review.task:
        return []
    passes = review.task.reviews.filter(
        kind=ReviewKind.NODE, state=ReviewState.APPLIED, scope__node_id=node["id"]
    )
    return [each["seq"] for each in passes.latest("created_at").evidence]


def _listed(seqs: Iterable[int]) -> str:
    return ", ".join(map(str, sorted(set(seqs))))


def _line(value: object) -> str:
    return json.dumps(events.redacted_within(value), ensure_ascii=False)
