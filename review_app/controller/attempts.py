"""Seeing a job's reviewer through to a decision, or to a fault.

Nothing here waits. Each call looks at the facts and makes the move that is due, so a call that
is repeated, or comes from a second worker, finds nothing left to do.
"""

from datetime import timedelta

from django.utils import timezone

from review_app import prompts, wording
from review_app.controller import verdicts
from review_app.controller.changes import changing_reviewer, note
from review_app.controller.checks import add_repository_check
from review_app.controller.jobs import end_attempt
from review_app.controller.pausing import pause
from review_app.evidence.citations import forget_undelivered
from review_app.evidence.files import Files
from review_app.models import Attempt, Job
from review_app.rules import faults
from review_app.rules.faults import FaultKind, Response
from review_app.rules.states import JUDGING, Cause, CheckState, JobState, Pause
from sessions_app.actions import prompting
from sessions_app.models import Chat, Item
from sessions_app.rules.messages import MessageState

OUTSIDE_TOOLS = ["read", "search", "edit", "command", "fetch", "agent"]

Trouble = tuple[FaultKind, str]


class FilesWanted(Exception):
    """The next move needs a snapshot, which is not to be taken under a lock."""


def advance(job: Job, files: Files | None) -> None:
    if job.state in JUDGING:
        _watch(job)
    if job.state == JobState.QUEUED:
        _begin_when_due(job, files)
    elif job.state == JobState.SUBMITTED:
        _apply_when_done(job, files)


def _begin_when_due(job: Job, files: Files | None) -> None:
    chat = job.task.chat
    if job.due_at and timezone.now() >= job.due_at:
        job.due_at = None
    if job.reviewer_id is None:
        if not (_is_cut_off(job, files) and _is_checked(job)):
            return
        job.reviewer = prompting.add_child(chat, job.agent, job.options, wording.title(job))
    with changing_reviewer(job) as reviewer:
        if reviewer.lease.released and not job.due_at:
            _begin(job, reviewer)


def _is_cut_off(job: Job, files: Files | None) -> bool:
    """Fixes what the job judges, once the turn that asked for it is over."""
    chat = job.task.chat
    if job.scope["cutoff"]:
        return True
    later_turns = chat.messages.filter(written_at__gt=job.created_at).exclude(agent_ref="")
    if not job.observes and chat.in_turn and (job.pins_files or not later_turns.exists()):
        return False
    if job.pins_files:
        if files is None:
            raise FilesWanted
        if trouble := files.why_not_reviewed(job.settings):
            return _fail_unbegun(job, FaultKind.SNAPSHOT, trouble)
        job.snapshot = files.pinned
    job.scope |= {"cutoff": chat.last_seq, "cut_at": timezone.now().isoformat()}
    return True


def _is_checked(job: Job) -> bool:
    if not job.check_command:
        return True
    check, repository = job.repository_check, job.task.chat.worktree.repository
    if check is None or check.state == CheckState.CANCELLED:
        if not repository.can_run_checks:
            return _fail_unbegun(
                job, FaultKind.CHECK_INFRASTRUCTURE, repository.host.sandbox_trouble
            )
        check = add_repository_check(job)
    if check.state == CheckState.BROKEN:
        return _fail_unbegun(job, FaultKind.CHECK_INFRASTRUCTURE, check.remark)
    return not check.unfinished


def _fail_unbegun(job: Job, kind: FaultKind, message: str) -> bool:
    job.faults.create(kind=kind, message=message, response=Response.NONE)
    note(job.task, "review_fault", kind)
    job.become(JobState.FAILED)
    pause(job.task, Pause.FAULT)
    return False


def _begin(job: Job, reviewer: Chat) -> None:
    now, last = timezone.now(), job.attempts.order_by("number").last()
    time, supplements = job.time_allowed, 0
    if last and last.ended_at and job.next_cause == Cause.RESUME:
        time, supplements = last.deadline_at - last.ended_at, last.supplements
    forget_undelivered(job, reviewer)
    attempt = job.attempts.create(
        number=last.number + 1 if last else 1,
        cause=job.next_cause,
        started_at=now,
        deadline_at=now + time,
        from_seq=reviewer.last_seq + 1,
        supplements=supplements,
        prompt=prompting.prompt(reviewer, prompts.for_reviewer(job, time)),
    )
    job.become(JobState.RUNNING)
    job.due_at = attempt.deadline_at
    note(job.task, "review_started", job.kind)


def _watch(job: Job) -> None:
    attempt = job.last_attempt()
    with changing_reviewer(job) as reviewer:
        trouble = _trouble(attempt, reviewer)
    if trouble:
        _meet(job, attempt, *trouble)


def _trouble(attempt: Attempt, reviewer: Chat) -> Trouble | None:
    if outside := used_outside_tool(attempt, reviewer):
        return FaultKind.PERMISSION, outside
    ran = attempt.job.checks.filter(ended_at__gte=attempt.started_at)
    if broken := ran.filter(state=CheckState.BROKEN).first():
        return FaultKind.CHECK_INFRASTRUCTURE, broken.remark
    if _is_going_in_circles(attempt):
        return FaultKind.DECISION_INVALID, attempt.refusal
    if problem := reviewer.problem:
        return faults.kind_of(problem), problem.text
    if timezone.now() >= attempt.deadline_at:
        return FaultKind.TIMEOUT, ""
    if reviewer.in_turn or reviewer.messages.queued().exists():
        return None
    if attempt.prompt.state != MessageState.DELIVERED:
        return FaultKind.CANCELLED, attempt.prompt.cause
    if reviewer.tools_fence != attempt.prompt.fence:
        return FaultKind.CONFIGURATION, wording.no_tools(reviewer)
    if failed := attempt.failed_read:
        call = reviewer.items.filter(kind=Item.Kind.TOOL).order_by("seq").last()
        place = f" (seq {call.seq})" if call else ""
        return FaultKind.EVIDENCE_READ, f"{failed['tool']}{place}: {failed['error']}"
    if attempt.refusal:
        return FaultKind.DECISION_INVALID, attempt.refusal
    return FaultKind.PROTOCOL_MISSING, ""


def used_outside_tool(attempt: Attempt, reviewer: Chat) -> str:
    """Not every agent can be stripped of its own tools. One that uses them judges nothing."""
    calls = reviewer.items.filter(seq__gte=attempt.from_seq, kind=Item.Kind.TOOL)
    call = calls.filter(state=Item.State.DONE, data__tool__in=OUTSIDE_TOOLS).first()
    return wording.outside_tool(reviewer, call) if call else ""


def _is_going_in_circles(attempt: Attempt) -> bool:
    return max(attempt.refused.values(), default=0) >= faults.MOST_IDENTICAL_REFUSALS


def _meet(job: Job, attempt: Attempt, kind: FaultKind, message: str) -> None:
    spent = {"retries": job.retries, "corrections": job.corrections}
    response = faults.response_to(kind, job.settings, **spent, supplements=attempt.supplements)
    if _is_going_in_circles(attempt):
        response = Response.NONE
    fault = job.faults.create(attempt=attempt, kind=kind, message=message, response=response)
    note(job.task, "review_fault", kind)
    if response in (Response.SUPPLEMENT, Response.CORRECTION):
        attempt.supplements += response == Response.SUPPLEMENT
        job.corrections += response == Response.CORRECTION
        with changing_reviewer(job) as reviewer:
            attempt.prompt = prompting.prompt(reviewer, prompts.for_repair(job, fault))
        attempt.failed_read, attempt.refusal = {}, ""
        attempt.save()
        job.become(JobState.REPAIRING)
        job.due_at = attempt.deadline_at
        return
    end_attempt(job, checks_go_on=(kind, response) == (FaultKind.PROVIDER, Response.RETRY))
    if response == Response.RETRY:
        job.become(JobState.QUEUED)
        job.retries += 1
        job.next_cause = Cause.RETRY
        delay = timedelta(milliseconds=job.settings.review_fault_retry_delay_ms)
        job.due_at = timezone.now() + delay
    else:
        job.become(JobState.FAILED)
        pause(job.task, Pause.FAULT)


def _apply_when_done(job: Job, files: Files | None) -> None:
    """The reviewer gets a moment to end its turn, which is when it says what the review cost."""
    with changing_reviewer(job) as reviewer:
        ending = reviewer.in_turn
    if ending and job.due_at and timezone.now() < job.due_at:
        return
    end_attempt(job)
    job.due_at, chat = None, job.task.chat
    if verdicts.would_complete(job) and (chat.in_turn or chat.messages.due().exists()):
        return  # what the user has just said may undo the work
    if job.snapshot and files is None:
        raise FilesWanted
    if job.snapshot and files and files.trouble:  # the decision is kept for a resume
        job.faults.create(kind=FaultKind.SNAPSHOT, message=files.trouble, response=Response.NONE)
        pause(job.task, Pause.NO_SNAPSHOT)
    else:
        verdicts.apply(job, files.identity if files else None)
