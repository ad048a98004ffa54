"""What the supervisor says to the agents. The words are in `templates/prompts`."""

import re
from typing import Any

from orca_web.platform.prompts import render_prompt
from orca_web.platform.text import fenced, without_mentions
from review_app.models import Check, Fault, Review, Task
from review_app.rules import plan
from review_app.rules.states import DECIDING, Phase, Purpose, ReviewState, Verdict


def render(name: str, **context: Any) -> str:
    return re.sub(r"\n{3,}", "\n\n", render_prompt(name, context)).strip()


def next_action(task: Task) -> str:
    return render(
        "next_action",
        task=task,
        review=task.open_review,
        sent_back=task.review and task.review.verdict == Verdict.REVISE and task.review.kind,
        is_last=len(plan.unresolved(task.nodes)) == 1,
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
        repository=task.chat.worktree.repository,
        run_commands=list(task.chat.worktree.repository.run_commands.values()),
        failed_runs=_failed_runs(last) if last and not last.is_orcas_own else [],
    )


def for_repair(review: Review, fault: Fault) -> str:
    return render("reviewer_repair", review=review, fault=fault)


def findings(review: Review) -> str:
    outcomes = review.outcomes.exclude(status="satisfied")
    text = render("findings", review=review, outcomes=outcomes, failed_runs=_failed_runs(review))
    return without_mentions(text)


def objection(review: Review, unproved: list[plan.Criterion]) -> str:
    """Why Orca itself sends work back. It is the review's finding, so the user reads it too."""
    return render("objection", review=review, failed_runs=_failed_runs(review), unproved=unproved)


def _failed_runs(review: Review) -> list[tuple[Check, str]]:
    runs = review.checks.filter(purpose__in=DECIDING)
    runs = runs.exclude(purpose=Purpose.CHECK) if review.check_waived else runs
    return [_with_output(run) for run in runs if run.failed]


def failure(check: Check) -> str:
    return without_mentions(render("check_failure", failed_runs=[_with_output(check)]))


def _with_output(run: Check) -> tuple[Check, str]:
    return run, fenced(run.plain_tail) if run.tail else ""
