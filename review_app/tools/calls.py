"""Answering a call. The chat behind the token decides which tools there are."""

import json
import secrets
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import transaction
from django.utils import timezone

from review_app.controller.attempts import used_outside_tool
from review_app.controller.transaction import commit, commit_review, latest_task
from review_app.evidence import citations, events
from review_app.evidence.delivery import Delivery
from review_app.models import Attempt, Review
from review_app.rules.errors import ToolError
from review_app.rules.faults import FAILED_READS
from review_app.rules.states import JUDGING
from review_app.tools import primary, reading, verifying
from review_app.tools.catalog import Json, Tool, find
from review_app.tools.deciding import Decision, decision_for
from sessions_app.actions.transaction import changing, changing_as_owner
from sessions_app.git.errors import GitError
from sessions_app.models import Chat
from sessions_app.rules.lease import Claim, LeaseLost
from sessions_app.rules.refusals import Refusal
from sessions_app.supervision import ToolReply


def listed(chat: Chat) -> list[Json]:
    tools: list[type[Tool]] = list(primary.TOOLS)
    if chat.is_reviewer:
        tools = [*_reviewers_tools(chat.review), decision_for(chat.review)]
    return [tool.listed() for tool in tools]


def call(claim: Claim, name: str, arguments: object) -> ToolReply:
    chat = Chat.objects.get(id=claim.chat_id)
    try:
        if not chat.is_reviewer:
            tool = find(primary.TOOLS, name)
            return _reply(_as_primary(claim, chat, tool, arguments), ends_turn=tool.ends_turn)
        if name == Decision.name:
            return _decide(claim, chat.review, arguments)
        return _read(claim, chat.review, name, arguments)
    except ToolError as error:
        return _reply({"error": error.body}, failed=True)


def _as_primary(
    claim: Claim, chat: Chat, tool: type[primary.PrimaryTool], arguments: object
) -> Json:
    try:
        asked = tool.called_with(arguments)
        asked.prepare(chat)
        with changing_as_owner(claim) as chat:
            if not chat.has_tools:
                raise ToolError("tasks_off", "The user has turned tasks off in this chat.")
            task, answer = asked.run(chat)
            if task:
                commit(task)
            return answer
    except Refusal as refusal:
        raise ToolError(refusal.code, refusal.message) from None
    except ToolError as error:
        error.body["example"] = tool.example()
        raise


def _reviewers_tools(review: Review) -> list[type[reading.ReadingTool]]:
    return [
        *reading.TOOLS,
        *(verifying.LOOKING if review.snapshot else ()),
        *(verifying.RUNNING if review.independent else ()),
        *(verifying.FREEZING if review.freezes else ()),
    ]


def _read(claim: Claim, review: Review, name: str, arguments: object) -> ToolReply:
    """The reading is done before the lock is taken, as an event may hold megabytes."""
    delivery, receipt, failure, example = Delivery(review), secrets.token_hex(4), None, {}
    try:
        tool = find(_reviewers_tools(review), name)
        example, asked = tool.example(), tool.called_with(arguments)
        if review.freezes and asked.hears_the_agent and not review.observations:
            message = "What the agent did and said opens once your own observations are frozen."
            raise ToolError("observe_first", message, "Call task_review_observations first.")
        if tool.change is not reading.ReadingTool.change:
            asked.prepare(review)
            with _judging(claim, review) as (review, attempt, reviewer):
                citations.forget_other_conversations(review, reviewer)
                asked.change(review, hurried=bool(_hurry(review, attempt)))
        # The receipt comes first, where even a clipped copy of this result keeps it.
        answer = {"receipt": receipt, **asked.read(review, delivery)}
    except GitError as error:
        failure = ToolError("snapshot_unreadable", error.message)
        answer = {"error": failure.body}
    except ToolError as error:
        failure, answer = error, {"error": error.body | {"example": example}}
    delivery = Delivery(review) if failure else delivery
    with _judging(claim, review) as (review, attempt, reviewer):
        attempt.failed_read = {}
        if failure and name == verifying.Observations.name:  # it is half of the decision
            _count_refusal(attempt, failure)
        elif failure and (kind := FAILED_READS.get(failure.code)):
            attempt.failed_read = {"tool": name[:64], "error": _brief(failure), "kind": kind}
        delivery.store(receipt, reviewer.conversation_id)
    text = json.dumps(answer | _hurry(review, attempt), ensure_ascii=False)
    return ToolReply(text, failure is not None, tuple(delivery.images))


def _decide(claim: Claim, review: Review, arguments: object) -> ToolReply:
    tool = decision_for(review)
    decision = _prepared(tool, review, arguments)
    with _judging(claim, review) as (review, attempt, reviewer):
        attempt.failed_read = {}
        citations.forget_other_conversations(review, reviewer)
        try:
            if used_outside_tool(attempt, reviewer):
                raise ToolError("outside_tool", "You used a tool that is not Orca's. Stop.")
            if isinstance(decision, ToolError):
                raise decision
            with transaction.atomic():
                decision.submit(review)
            recorded = {"recorded": review.verdict, "next": "End your turn, with no summary."}
            return _reply(recorded, ends_turn=tool.ends_turn)
        except ToolError as error:
            _count_refusal(attempt, error)
            body = error.body | {"example": tool.example_for(review)}
            return _reply({"error": body, **_hurry(review, attempt)}, failed=True)


def _prepared(tool: type[Decision], review: Review, arguments: object) -> Decision | ToolError:
    """A refusal is returned, since it is to be counted under the lock."""
    try:
        decision = tool.called_with(arguments)
        decision.prepare(review)
    except GitError as error:
        return ToolError("snapshot_unreadable", error.message)
    except ToolError as error:
        return error
    return decision


@contextmanager
def _judging(claim: Claim, asked_of: Review) -> Iterator[tuple[Review, Attempt, Chat]]:
    with changing(asked_of.chat_id) as chat:
        reviewer = chat.children.filter(id=claim.chat_id, lease__fence=claim.fence).first()
        if reviewer is None:
            raise LeaseLost(claim)
        task = latest_task(chat) if asked_of.task_id else None
        review = task.review if task else chat.reviews.get(id=asked_of.id)
        if not (review and review.id == asked_of.id and review.state in JUDGING):
            raise ToolError("review_closed", "This review takes no more calls.", "End your turn.")
        attempt = review.last_attempt()
        if timezone.now() >= attempt.deadline_at:
            raise ToolError("deadline_passed", "The time is up.", "End your turn.")
        yield review, attempt, reviewer
        attempt.save()
        commit_review(review)


def _count_refusal(attempt: Attempt, error: ToolError) -> None:
    """Two that are refused for the very same faults are the same, whatever their prose."""
    attempt.refusal = _brief(error)
    same = events.digest(attempt.refusal)
    attempt.refused[same] = attempt.refused.get(same, 0) + 1


def _hurry(review: Review, attempt: Attempt) -> Json:
    hurry = {"notice": f"Little time is left. Now call {review.calls_left}."}
    fifth = review.time_allowed / 5
    return hurry if attempt.deadline_at - timezone.now() <= fifth else {}


def _brief(error: ToolError) -> str:
    return json.dumps(events.redacted_within(error.body), ensure_ascii=False)[:4000]


def _reply(answer: Json, *, failed: bool = False, ends_turn: bool = False) -> ToolReply:
    return ToolReply(json.dumps(answer, ensure_ascii=False), failed, ends_turn=ends_turn)
