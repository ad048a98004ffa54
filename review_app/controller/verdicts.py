"""What a decision does to its task. This is the only place where anything is accepted."""

from copy import deepcopy

from django.utils import timezone

from review_app import prompts
from review_app.controller.changes import count, current_phase, note, start_observing
from review_app.controller.jobs import node_of, permit_now, void
from review_app.controller.pausing import pause
from review_app.evidence.files import identity_of
from review_app.models import Job, Task
from review_app.rules.states import (
    WORKING,
    Cause,
    JobState,
    Kind,
    NodeState,
    Pause,
    Phase,
    Verdict,
)
from review_app.rules.verification import capabilities_needed
from sessions_app.actions import prompting
from sessions_app.models import Item

MOST_REVISIONS = 3
NODE_AFTER = {
    Verdict.PASS: NodeState.PASSED,
    Verdict.REVISE: NodeState.NEEDS_REVISION,
    Verdict.NEEDS_USER: NodeState.AWAITING_USER,
}


def apply(job: Job, files: str | None) -> None:
    """`files` is their identity now."""
    task = job.task
    if not job.fits(task) or _work_has_moved_on(job, files):
        void(task)
        if task.ad_hoc:
            task.stage = Phase.COMPLETE
        else:
            pause(task, Pause.STALE)
        return
    permitted = _permits_going_on(job)  # before a plan's pass moves the versions
    job.become(JobState.APPLIED)
    note(task, "review_applied", f"{job.kind}: {job.verdict}")
    if task.ad_hoc:
        task.stage = Phase.COMPLETE
        return
    task.reviewed_seq = job.scope["cutoff"]
    start_observing(task)
    _take_effect(task, job)

    sent_back = job.verdict == Verdict.REVISE and job.kind != Kind.PLANNING
    revisions = count(task, f"revise {job.kind} {job.scope['node_id']}", sent_back)
    stalled = job.kind == Kind.PLANNING and _planning_has_stalled(task, job)
    if job.verdict == Verdict.NEEDS_USER:
        pause(task, Pause.NEEDS_USER)
    elif revisions >= MOST_REVISIONS:
        pause(task, Pause.REVISIONS)
    elif stalled:
        pause(task, Pause.NO_PROGRESS)
    elif not permitted and current_phase(task) in WORKING:
        pause(task, Pause.RECOVERED)
    elif job.observes and job.verdict == Verdict.REVISE and task.chat.in_turn:
        prompting.prompt(task.chat, prompts.for_primary(task), steer=True)
        task.continued_revision = task.revision


def accept_plan(task: Task, job: Job, *, approved: bool) -> None:
    task.criteria, task.nodes = deepcopy((job.scope["criteria"], job.scope["nodes"]))
    task.plan_version += 1
    task.plan_accepted_at, task.streaks = timezone.now(), {"turns": task.streaks.get("turns", 0)}
    task.stage, task.approved = Phase.AWAITING_APPROVAL, False
    stated = job.details.get("required_capabilities", ())
    task.capabilities = capabilities_needed(task.criteria, stated)
    task.reviewer_sees = job.reviewer is None or job.reviewer.takes_images
    if approved and not task.lacking:
        approve(task, "in advance")


def approve(task: Task, how: str) -> None:
    task.stage, task.approved = Phase.ACTIVE, True
    note(task, "approved", how)


def would_complete(job: Job) -> bool:
    return (job.kind, job.verdict) == (Kind.FINAL, Verdict.PASS)


def _work_has_moved_on(job: Job, files: str | None) -> bool:
    if job.snapshot:
        return identity_of(job.snapshot) != files
    later = job.task.chat.items.filter(seq__gt=job.scope["cutoff"], kind=Item.Kind.TOOL)
    return would_complete(job) and later.filter(data__tool__in=["edit", "command"]).exists()


def _take_effect(task: Task, job: Job) -> None:
    passed = job.verdict == Verdict.PASS
    if job.kind == Kind.PLAN and passed:
        accept_plan(task, job, approved=task.approved or task.auto_approve)
    elif job.kind == Kind.PLAN and task.stage == Phase.AWAITING_APPROVAL:
        task.stage = Phase.PLANNING  # the agent itself no longer stands by the plan before
    elif job.kind == Kind.NODE:
        node_of(job)["state"] = NODE_AFTER[Verdict(job.verdict)]
    elif job.kind == Kind.FINAL and passed:
        task.stage = Phase.COMPLETE


def _permits_going_on(job: Job) -> bool:
    recovered = job.attempts.filter(cause__in=[Cause.RETRY, Cause.MANUAL]).exists()
    if recovered and not job.settings.resume_after_review_recovery:
        return False
    return bool(job.permit == permit_now(job.task))


def _planning_has_stalled(task: Task, job: Job) -> bool:
    facts, unknowns = job.details["facts"], job.details["unknowns"]
    added = [fact for fact in facts if fact not in task.facts]
    advanced = job.details["progress"] and (added or set(task.unknowns) - set(unknowns))
    task.facts, task.unknowns = [*task.facts, *added], unknowns
    return count(task, "stalled", not advanced) >= job.settings.max_planning_without_progress
