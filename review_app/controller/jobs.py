"""Opening a job, and the ways in which one ends without being applied."""

from copy import deepcopy
from dataclasses import asdict

from django.utils import timezone

from review_app.controller.changes import (
    changing_reviewer,
    count,
    note,
    save_job,
    withdraw_own_prompts,
)
from review_app.evidence.events import journal
from review_app.models import Job, Task
from review_app.rules import plan
from review_app.rules.plan import Criterion, Node
from review_app.rules.scope import Permit, Scope
from review_app.rules.settings import reviewer_of
from review_app.rules.states import OF_WORK, UNFINISHED, CheckState, JobState, Kind, NodeState
from sessions_app.actions import prompting
from sessions_app.actions.journal import add_item
from sessions_app.actions.options import options_in_use
from sessions_app.models import Item

CARD = "review"
MOST_REQUESTS = 30


def open_job(
    task: Task,
    kind: Kind,
    *,
    node: Node | None = None,
    report: str = "",
    proposed: tuple[list[Criterion], list[Node]] | None = None,
) -> Job:
    """An observation that is still open is overtaken."""
    void(task)
    if task.job:
        save_job(task.job)
    scope = _scope(task, node, report, *(proposed or (task.criteria, task.nodes)))
    agent, options = chosen_reviewer(task)
    mode = task.settings.review_verification
    same = {"scope__requirements_version": task.requirements_version, "kind": kind}
    if node:
        same |= {f"scope__{n}": scope.get(n) for n in ("plan_version", "node_id", "attempt")}
    task.job = job = task.jobs.create(
        kind=kind,
        card=add_item(task.chat, CARD),
        scope=scope,
        permit=permit_now(task),
        policy=asdict(task.settings),
        independent=task.ad_hoc or (kind in OF_WORK and mode == "independent"),
        check_command=_check_command(task, kind),
        agent=agent,
        options=options,
    )
    job.card.data = {"job": str(job.id)}
    if not job.observes:
        job.resubmissions = task.jobs.filter(**same, state=JobState.APPLIED).count()
        withdraw_own_prompts(task)
        for streak in ("rounds", "idle", "cut_short"):
            count(task, streak, False)
    if node and kind == Kind.NODE:
        node["state"] = NodeState.REVIEWING
    task.turn_wanted &= job.observes
    note(task, "review_queued", kind)
    return job


def open_again(job: Job) -> None:
    """A new review of the same thing, set up as things are now."""
    scope = job.scope
    again = open_job(
        job.task,
        Kind(job.kind),
        node=node_of(job) if scope["node_id"] else None,
        report=scope["report"],
        proposed=(scope["criteria"], scope["nodes"]) if job.kind == Kind.PLAN else None,
    )
    again.permit = job.permit


def follow_the_check(job: Job) -> None:
    """Work is judged by the check that the repository has when the verdict is applied."""
    if job.check_command != _check_command(job.task, job.kind):
        open_again(job)


def chosen_reviewer(task: Task) -> tuple[str, dict[str, str]]:
    return reviewer_of(task.settings.reviewer_model, task.chat.agent, options_in_use(task.chat))


def is_outdated(job: Job) -> bool:
    """Whether one that was opened now would be set up differently."""
    task = job.task
    now = (task.settings, *chosen_reviewer(task), _check_command(task, job.kind))
    return now != (job.settings, job.agent, job.options, job.check_command)


def _check_command(task: Task, kind: str) -> str:
    return task.chat.worktree.repository.check_command if kind in OF_WORK else ""


def permit_now(task: Task) -> Permit:
    return Permit(
        running=not task.pause_reason,
        requirements_version=task.requirements_version,
        plan_version=task.plan_version,
        approved=task.approved,
    )


def void(task: Task) -> None:
    """The open job, if there is one, changes nothing. It keeps any report that it has."""
    if job := task.open_job:
        end_attempt(job)
        job.become(JobState.STALE)
        note(task, "review_stale", job.kind)
    for node in task.nodes:
        if node["state"] == NodeState.REVIEWING:
            node["state"] = NodeState.RUNNING


def end_attempt(job: Job, *, checks_go_on: bool = False) -> None:
    if not checks_go_on:  # their threads see this, and end them
        cancelled = {"state": CheckState.CANCELLED, "ended_at": timezone.now()}
        job.checks.filter(state__in=UNFINISHED).update(**cancelled)
    job.attempts.filter(ended_at=None).update(ended_at=timezone.now())
    if job.reviewer_id:
        with changing_reviewer(job) as reviewer:
            prompting.dismiss(reviewer)


def node_of(job: Job) -> Node:
    return plan.find(job.task.nodes, job.scope["node_id"])


def _scope(
    task: Task, node: Node | None, report: str, criteria: list[Criterion], nodes: list[Node]
) -> Scope:
    cited = (criterion["provenance"]["source_seq"] for criterion in criteria)
    said = journal(task.chat).filter(kind=Item.Kind.USER, seq__gte=task.first_seq)
    # A /review has no objective but what the user has asked for since the conversation began.
    requests = said.values_list("seq", flat=True).reverse()[:MOST_REQUESTS] if task.ad_hoc else []
    return Scope(
        epoch=task.chat.epoch,
        task_id=str(task.id),
        requirements_version=task.requirements_version,
        plan_version=task.plan_version,
        node_id=node["id"] if node else None,
        attempt=node["attempt"] if node else None,
        objective=task.objective,
        criteria=[c for c in criteria if node is None or c["id"] in node["criterion_ids"]],
        nodes=deepcopy(nodes),
        report=report,
        bound=sorted({task.request_seq, *filter(None, cited), *requests}),
        task_from=task.first_seq,
        attempt_from=(node["began_at_seq"] if node else None) or task.first_seq,
        changes_from=max(task.reviewed_seq + 1, task.first_seq),
        cutoff=0,
        cut_at="",
    )
