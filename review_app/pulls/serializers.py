from typing import Any

from typing_extensions import TypedDict

from review_app.models import Feedback, PullRequest


class FeedbackAnswer(TypedDict):
    id: int
    kind: str
    state: str
    author: str
    trusted: bool
    text: str
    place: str
    url: str
    answer: str


class PullRequestAnswer(TypedDict):
    worktree: str
    number: int
    url: str
    title: str
    state: str
    draft: bool
    branch: str
    base: str
    head: str
    result: str
    checks: list[dict[str, Any]]
    reviews: list[dict[str, Any]]
    decision: str
    obstacle: str
    merge_methods: list[str]
    automatic: bool
    rounds: int
    round: str
    notice: str
    trouble: str
    seen_at: str | None
    feedback: list[FeedbackAnswer]


def serialize_pull_request(pull: PullRequest) -> PullRequestAnswer:
    return {
        "worktree": str(pull.worktree_id),
        "number": pull.number,
        "url": pull.url,
        "title": pull.title,
        "state": pull.state,
        "draft": pull.is_draft,
        "branch": pull.branch,
        "base": pull.base,
        "head": pull.head,
        "result": pull.result,
        "checks": pull.checks,
        "reviews": pull.reviews,
        "decision": pull.decision,
        "obstacle": pull.obstacle,
        "merge_methods": pull.merge_methods,
        "automatic": pull.automatic,
        "rounds": pull.rounds,
        "round": pull.round,
        "notice": pull.notice,
        "trouble": pull.trouble,
        "seen_at": pull.seen_at.isoformat() if pull.seen_at else None,
        "feedback": list(map(_feedback, pull.feedback.all())),
    }


def _feedback(each: Feedback) -> FeedbackAnswer:
    return {
        "id": each.id,
        "kind": each.kind,
        "state": each.state,
        "author": each.author,
        "trusted": each.trusted,
        "text": each.text,
        "place": each.place,
        "url": each.url,
        "answer": each.answer,
    }
