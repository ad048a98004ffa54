"""What the supervisor says to the agents. The words are in `templates/prompts`."""

import json
import re
from collections.abc import Iterable
from datetime import timedelta
from functools import cache
from typing import Any

from django.conf import settings
from django.template import Context, Engine

from review_app.evidence import events, index
from review_app.models import Check, Fault, Job, Task
from review_app.rules import plan
from review_app.rules.states import JobState, Kind, NodeState, Phase, Verdict
from sessions_app.rules.messages import Origin
from sessions_app.rules.text import fenced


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
        job=task.open_job,
        running=plan.running(task.nodes),
        ready=plan.ready(task.nodes),
    )


def for_primary(task: Task) -> str:
    applied = task.jobs.filter(
        state=JobState.APPLIED, scope__requirements_version=task.requirements_version
    )
    confirmed = plan.confirmed(task.criteria, task.nodes)
    last = task.job
    if last and last.scope["requirements_version"] != task.requirements_version:
        last = None
    if last and (last.kind, last.verdict, last.state) == (
        Kind.FINAL,
        Verdict.PASS,
        JobState.APPLIED,
    ):
        last = None  # the task has been reopened since
    return render(
        "primary",
        task=task,
        planning=task.stage == Phase.PLANNING,
        cut_short=task.chat.turns.filter(id=task.seen_turn, cut_short=True).exists(),
        job=last,
        outcomes=last.outcomes.exclude(status="satisfied") if last else (),
        confirmed=[c for c in task.criteria if c["id"] in confirmed],
        pending=[c for c in task.criteria if c["id"] not in confirmed],
        revisions=applied.filter(verdict=Verdict.REVISE).count(),
        next_action=next_action(task),
        **_repository_check(last),
    )


def for_reviewer(job: Job, time: timedelta) -> str:
    """Whole on every attempt, since an agent that was cut off may have saved nothing."""
    scope = job.scope
    node = plan.find(scope["nodes"], scope["node_id"]) if scope["node_id"] else None
    listing = {Kind.NODE: "current-attempt", Kind.PROGRESS: "changes"}.get(Kind(job.kind))
    page = (
        {}
        if job.independent
        else index.page(job, listing or "current-task", limit=index.MOST_ROWS, newest=True)
    )
    resolved = [
        {
            "id": each["id"],
            "title": each["title"],
            "state": each["state"],
            "seqs": _cited(job, each),
        }
        for each in scope["nodes"]
        if each["state"] in plan.RESOLVED and (node is None or each["id"] in node["depends_on"])
    ]
    check = job.repository_check
    said = events.events_of(job).filter(seq__gt=scope["task_from"], message__origin=Origin.USER)
    drafted = ("id", "title", "description", "criterion_ids", "depends_on", "state")
    shown = [node] if node and job.kind == Kind.NODE else scope["nodes"]
    brief = {
        "objective": scope["objective"],
        "criteria": scope["criteria"],
        "nodes": [{name: each.get(name) for name in drafted} for each in shown],
        "resolved_nodes": resolved,
        "report": "" if job.independent and not job.observations else scope["report"],
        "repository_check": _described(check) | {"output_ends": check.tail} if check else None,
        "your_check_plan": job.check_plan,
        "frozen_observations": {name: each["status"] for name, each in job.observations.items()},
        "your_runs": [_described(each) for each in job.checks.filter(of_repository=False)],
        "known_facts": job.task.facts if job.kind == Kind.PLANNING else [],
        "open_unknowns": job.task.unknowns if job.kind == Kind.PLANNING else [],
    }
    return render(
        "reviewer",
        job=job,
        scope=scope,
        again=job.attempts.exists(),
        read=_listed(job.reads.filter(source="event").values_list("seq", flat=True)),
        said=_listed(set(said.values_list("seq", flat=True)) - set(scope["bound"])),
        bound=_listed(scope["bound"]),
        seconds=round(time.total_seconds()),
        # As JSON, so that nothing in it can pass for a part of this prompt.
        brief=[_line({name: value}) for name, value in brief.items() if value],
        index=page and page | {"rows": list(map(_line, page["rows"]))},
        check=check,
        can_run=job.task.chat.worktree.repository.can_run_checks,
    )


def for_repair(job: Job, fault: Fault) -> str:
    return render("reviewer_repair", job=job, fault=fault)


def findings(job: Job) -> str:
    outcomes = job.outcomes.exclude(status="satisfied")
    return render("findings", job=job, outcomes=outcomes, **_repository_check(job))


def _repository_check(job: Job | None) -> dict[str, Any]:
    check = job.repository_check if job else None
    return {"check": check, "check_output": fenced(check.tail) if check else ""}


def _described(check: Check) -> dict[str, object]:
    about = {"check_id": check.number, "command": str(check), "state": check.state}
    return about | {"exit_code": check.exit_code}


def _cited(job: Job, node: plan.Node) -> list[int]:
    if node["state"] != NodeState.PASSED or job.independent:
        return []
    passes = job.task.jobs.filter(kind=Kind.NODE, state=JobState.APPLIED, scope__node_id=node["id"])
    return [each["seq"] for each in passes.latest("created_at").evidence]


def _listed(seqs: Iterable[int]) -> str:
    return ", ".join(map(str, sorted(set(seqs))))


def _line(value: object) -> str:
    return json.dumps(events.redacted_within(value), ensure_ascii=False)
