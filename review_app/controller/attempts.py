"""Seeing a reviewer through to a decision, or to a fault.

Nothing here waits. Each call looks at the facts and makes the move that is due, so a call that
is repeated, or comes from a second worker, finds nothing left to do.
"""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Literal

from django.utils import timezone

from review_app import briefs, prompts, wording
from review_app.controller import proving
from review_app.controller.pausing import for_stoppage
from review_app.controller.reviews import end_attempt
from review_app.controller.transaction import changing_reviewer
from review_app.evidence.citations import forget_undelivered
from review_app.evidence.files import Files, identity_of
from review_app.evidence.survey import Question
from review_app.models import Attempt, Review
from review_app.models.reviews import FORMAT
from review_app.rules import faults
from review_app.rules.faults import FaultKind, Response
from review_app.rules.states import (
    JUDGING,
    OF_WORK,
    Cause,
    CheckState,
    Pause,
    ReviewMove,
    ReviewState,
)
from sessions_app.actions.chats import prompting
from sessions_app.actions.chats.stoppages import report_stoppage
from sessions_app.models import Chat, Item, Stoppage
from sessions_app.rules.messages import MessageState

OUTSIDE_TOOLS = ["read", "search", "edit", "command", "fetch", "agent"]

Trouble = tuple[FaultKind, str]


class FilesWanted(Exception):
    """The next move needs a snapshot, or a survey of it. Neither is to be made under a lock."""

    def __init__(self, question: Question | None = None) -> None:
        self.question = question


def advance(review: Review, files: Files | None) -> Pause | Literal["decided"] | None:
    """Returns what its owner must do now: pause, apply the decision, or nothing."""
    if review.state in JUDGING and (stopped := _watch(review)):
        return stopped
    if review.state == ReviewState.QUEUED:
        _begin_when_due(review, files)
    if review.state == ReviewState.SUBMITTED:
        return _conclude_when_done(review, files)
    return Pause.FAULT if review.state == ReviewState.FAILED else None


def _begin_when_due(review: Review, files: Files | None) -> None:
    chat = review.chat
    if review.due_at and timezone.now() >= review.due_at:
        review.due_at = None
    if review.reviewer_id is None:
        if not (_is_cut_off(review, files) and _needs_a_reviewer(review)):
            return
        review.reviewer = prompting.add_reviewer(
            chat, review.agent, review.options, wording.title(review)
        )
    with changing_reviewer(review) as reviewer:
        if reviewer.lease.released and not review.due_at:
            _begin(review, reviewer)


def _is_cut_off(review: Review, files: Files | None) -> bool:
    """Fixes what the review judges, once the turn that asked for it is over."""
    chat = review.chat
    if review.scope["cutoff"]:
        return True
    later_turns = chat.messages.filter(written_at__gt=review.created_at).exclude(agent_ref="")
    if not review.observes and chat.in_turn and (review.pins_files or not later_turns.exists()):
        return False
    if review.kind in OF_WORK and not _has_its_files(review, files):
        return False
    review.scope |= {"cutoff": chat.last_seq, "cut_at": timezone.now().isoformat()}
    return True


def _has_its_files(review: Review, files: Files | None) -> bool:
    question = proving.question_of(review) if review.pins_files else None
    if files is None or (question and files.pinned and question not in files.surveys):
        raise FilesWanted(question)
    if question:
        repository, too_much = (
            review.chat.worktree.repository,
            files.why_not_copied(review.settings),
        )
        if trouble := files.trouble or (review.must_run and too_much):
            return _fail_unbegun(review, FaultKind.SNAPSHOT, trouble)
        if review.check_command and not repository.can_run_checks:
            trouble = repository.host.sandbox_trouble
            return _fail_unbegun(review, FaultKind.CHECK_INFRASTRUCTURE, trouble)
        review.snapshot, review.survey = files.pinned, files.surveys[question]
        review.can_run = repository.can_run_checks and not too_much
    review.files_identity = files.identity
    review.files_changed_at = datetime.fromtimestamp(files.changed_at, UTC)
    return True


def _needs_a_reviewer(review: Review) -> bool:
    """Not until Orca's own runs are over, and not if they have settled it."""
    if not proving.have_all_run(review):
        return False
    if broken := proving.broken_run(review):
        return _fail_unbegun(review, FaultKind.CHECK_INFRASTRUCTURE, broken.remark)
    return not proving.object_if_disproved(review)


def _fail_unbegun(review: Review, kind: FaultKind, message: str) -> bool:
    review.faults.create(kind=kind, message=message, response=Response.NONE)
    review.note("review_fault", kind)
    review.move(ReviewMove.FAIL)
    return False


def _begin(review: Review, reviewer: Chat) -> None:
    now, last = timezone.now(), review.attempts.order_by("number").last()
    time, supplements = review.time_allowed, 0
    if last and last.ended_at and review.next_cause == Cause.RESUME:
        time, supplements = last.deadline_at - last.ended_at, last.supplements
    forget_undelivered(review, reviewer)
    attempt = review.attempts.create(
        number=last.number + 1 if last else 1,
        cause=review.next_cause,
        started_at=now,
        deadline_at=now + time,
        from_seq=reviewer.last_seq + 1,
        supplements=supplements,
        prompt=prompting.prompt(reviewer, briefs.deliver(review, time)),
    )
    review.move(ReviewMove.BEGIN)
    review.due_at = attempt.deadline_at
    review.note("review_started", review.kind)


def _watch(review: Review) -> Pause | None:
    attempt = review.last_attempt()
    with changing_reviewer(review) as reviewer:
        trouble = _trouble(attempt, reviewer)
    stoppage = reviewer.stoppage
    # A limit that names no end may be a passing one, and is retried like any such fault.
    if (
        stoppage
        and (stoppage.resets_at or stoppage.is_budget)
        and not used_outside_tool(attempt, reviewer)
    ):
        _pass_on(stoppage, reviewer, review.chat)
        return for_stoppage(reviewer)
    if trouble:
        _meet(review, attempt, *trouble)
    return None


def _pass_on(stoppage: Stoppage, reviewer: Chat, chat: Chat) -> None:
    problem = reviewer.problem
    assert problem
    if not stoppage.is_budget:
        problem = replace(problem, message=wording.reviewer_limited(reviewer, problem.message))
    at = stoppage.resets_at
    report_stoppage(chat, problem, at, agent=stoppage.agent, renewable=stoppage.renewable)


def _trouble(attempt: Attempt, reviewer: Chat) -> Trouble | None:
    if outside := used_outside_tool(attempt, reviewer):
        return FaultKind.PERMISSION, outside
    ran = attempt.review.checks.filter(ended_at__gte=attempt.started_at)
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
        kind = FaultKind(failed.get("kind", FaultKind.EVIDENCE_READ))
        return kind, f"{failed['tool']}{place}: {failed['error']}"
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


def _meet(review: Review, attempt: Attempt, kind: FaultKind, message: str) -> None:
    spent = {"retries": review.retries, "corrections": review.corrections}
    response = faults.response_to(kind, review.settings, **spent, supplements=attempt.supplements)
    if _is_going_in_circles(attempt):
        response = Response.NONE
    fault = review.faults.create(attempt=attempt, kind=kind, message=message, response=response)
    review.note("review_fault", kind)
    if response in (Response.SUPPLEMENT, Response.CORRECTION):
        attempt.supplements += response == Response.SUPPLEMENT
        review.corrections += response == Response.CORRECTION
        with changing_reviewer(review) as reviewer:
            attempt.prompt = prompting.prompt(reviewer, prompts.for_repair(review, fault))
        attempt.failed_read, attempt.refusal = {}, ""
        attempt.save()
        review.move(ReviewMove.REPAIR)
        review.due_at = attempt.deadline_at
        return
    end_attempt(review, checks_go_on=(kind, response) == (FaultKind.PROVIDER, Response.RETRY))
    if response == Response.RETRY:
        review.move(ReviewMove.REQUEUE)
        review.retries += 1
        review.next_cause = Cause.RETRY
        delay = timedelta(milliseconds=review.settings.review_fault_retry_delay_ms)
        review.due_at = timezone.now() + delay
    else:
        review.move(ReviewMove.FAIL)


def _conclude_when_done(review: Review, files: Files | None) -> Pause | Literal["decided"] | None:
    """The reviewer gets a moment to end its turn, which is when it says what the review cost."""
    if review.reviewer_id:
        with changing_reviewer(review) as reviewer:
            if reviewer.in_turn and review.due_at and timezone.now() < review.due_at:
                return None
    end_attempt(review)
    review.due_at, chat = None, review.chat
    if review.would_complete and (chat.in_turn or chat.messages.due().exists()):
        return None  # what the user has just said may undo the work
    if review.snapshot and files is None:
        raise FilesWanted
    if review.snapshot and files and files.trouble:  # the decision is kept for a resume
        review.faults.create(kind=FaultKind.SNAPSHOT, message=files.trouble, response=Response.NONE)
        return Pause.NO_SNAPSHOT
    return "decided"


def is_overtaken(review: Review, files: Files | None) -> bool:
    """Whether a new review must take its place, since it would judge by what no longer holds."""
    if review.kind not in OF_WORK:
        return False
    if review.files_in_doubt and review.snapshot and review.state == ReviewState.QUEUED:
        if files is None:
            raise FilesWanted
        if files.pinned and work_has_moved_on(review, files):
            return True
    review.files_in_doubt = False
    waived = bool(review.task and review.task.has_waived_the_check)
    now = (FORMAT, review.chat.worktree.repository.check_command, waived)
    return (review.format, review.check_command, review.check_waived) != now


def work_has_moved_on(review: Review, files: Files | None) -> bool:
    if review.snapshot:
        return not files or identity_of(review.snapshot) != files.identity
    later = review.chat.items.filter(seq__gt=review.scope["cutoff"], kind=Item.Kind.TOOL)
    return review.would_complete and later.filter(data__tool__in=["edit", "command"]).exists()
