"""A route that makes a job answers once the job has ended, and refuses if it failed."""

from typing import Literal
from uuid import UUID

from django.http import HttpRequest
from ninja import Field, Router
from typing_extensions import TypedDict

from review_app.pulls import actions, drafting
from review_app.pulls.serializers import PullRequestAnswer, serialize_pull_request
from review_app.pulls.store import find_pull_request
from sessions_app.access import Need, requires
from sessions_app.actions.jobs import outcome_of
from sessions_app.actions.worktrees.repositories import find_worktree
from sessions_app.queries import diffs
from sessions_app.queries.serializers import JobAnswer
from sessions_app.web.api.bodies import NO_BODY, Change
from sessions_app.web.api.worktrees import WithBase

router = Router(tags=["pull requests"])

PULL = "/worktrees/{worktree_id}/pull-request"


class NewPullRequest(WithBase):
    title: str
    body: str = ""
    draft: bool = False
    commit: bool = Field(default=False, description="Commit what is uncommitted, under the title.")
    proof: bool = Field(default=False, description="Add what Orca checked to the description.")
    automatic: bool = Field(default=False, description="Send feedback to the agent unasked.")


class PullRequestChanges(Change):
    automatic: bool | None = None
    dismiss_notice: bool = False


class Link(Change):
    number: int | str = Field(default="", description="Or its address. By default, the branch's.")


class PullRequestMerge(Change):
    head: str = Field(description="Refuse if its latest commit is another.")
    method: Literal["squash", "merge", "rebase"] | None = None
    in_spite_of_checks: bool = False


class PullRequestPush(Change):
    message: str = Field(default="", description="For a commit of what is uncommitted.")


class Reply(Change):
    text: str | None = Field(default=None, description="By default, the agent's answer.")


class DraftAnswer(TypedDict):
    branch: str
    base: str
    title: str
    body: str
    summary: str
    proof: list[str]
    uncommitted: int


OWN, PLAIN_PUSH, AS_ANSWERED = Link(), PullRequestPush(), Reply()


@router.post(PULL, response=JobAnswer)
@requires(Need.OPERATE)
def open_pull_request(request: HttpRequest, worktree_id: UUID, body: NewPullRequest) -> JobAnswer:
    """Pushes first."""
    options = (name for name in actions.OPTIONS if getattr(body, name))
    what = (body.branch, body.base, body.title, body.body, *options)
    return outcome_of(actions.open_pull_request(body.requester(request), worktree_id, *what))


@router.get(PULL, response=PullRequestAnswer)
@requires(Need.VIEW)
def read_pull_request(request: HttpRequest, worktree_id: UUID) -> PullRequestAnswer:
    """As GitHub last described it."""
    return serialize_pull_request(find_pull_request(worktree_id))


@router.patch(PULL, response=PullRequestAnswer)
@requires(Need.OPERATE)
def change_pull_request(
    request: HttpRequest, worktree_id: UUID, body: PullRequestChanges
) -> PullRequestAnswer:
    how = (body.automatic, body.dismiss_notice)
    return actions.change_pull_request(body.requester(request), worktree_id, *how)


@router.get(PULL + "/suggestion", response=DraftAnswer)
@requires(Need.OPERATE)
def suggest_pull_request(request: HttpRequest, worktree_id: UUID) -> DraftAnswer:
    """The title and description that the page would offer."""
    worktree = find_worktree(worktree_id)
    about = diffs.describe_branch(worktree)
    title, body = drafting.draft(worktree, about["subjects"])
    return {
        "branch": about["position"]["branch"],
        "base": about["position"]["base"],
        "title": title,
        "body": body,
        "summary": drafting.summary(worktree),
        "proof": drafting.proof(worktree),
        "uncommitted": about["uncommitted"],
    }


@router.post(PULL + "/link", response=JobAnswer)
@requires(Need.OPERATE)
def link_pull_request(request: HttpRequest, worktree_id: UUID, body: Link = OWN) -> JobAnswer:
    """For one that was opened outside Orca."""
    return outcome_of(
        actions.link_pull_request(body.requester(request), worktree_id, str(body.number))
    )


@router.post(PULL + "/refresh", response=JobAnswer)
@requires(Need.OPERATE)
def refresh_pull_request(
    request: HttpRequest, worktree_id: UUID, body: Change = NO_BODY
) -> JobAnswer:
    return outcome_of(actions.refresh_pull_request(body.requester(request), worktree_id))


@router.post(PULL + "/ready", response=JobAnswer)
@requires(Need.OPERATE)
def mark_ready(request: HttpRequest, worktree_id: UUID, body: Change = NO_BODY) -> JobAnswer:
    return outcome_of(actions.mark_ready(body.requester(request), worktree_id))


@router.post(PULL + "/merge", response=JobAnswer)
@requires(Need.OPERATE)
def merge_pull_request(
    request: HttpRequest, worktree_id: UUID, body: PullRequestMerge
) -> JobAnswer:
    how = (body.head, body.method or "", body.in_spite_of_checks)
    return outcome_of(actions.merge_pull_request(body.requester(request), worktree_id, *how))


@router.post(PULL + "/send", response=JobAnswer)
@requires(Need.OPERATE)
def send_feedback(request: HttpRequest, worktree_id: UUID, body: Change = NO_BODY) -> JobAnswer:
    """Gives the agent the new failed checks and comments. Orca pushes what it then changes."""
    return outcome_of(actions.send_feedback(body.requester(request), worktree_id))


@router.post(PULL + "/push", response=JobAnswer)
@requires(Need.OPERATE)
def push_to_pull_request(
    request: HttpRequest, worktree_id: UUID, body: PullRequestPush = PLAIN_PUSH
) -> JobAnswer:
    return outcome_of(
        actions.push_to_pull_request(body.requester(request), worktree_id, body.message)
    )


@router.post(PULL + "/feedback/{int:number}/reply", response=JobAnswer)
@requires(Need.OPERATE)
def post_reply(
    request: HttpRequest, worktree_id: UUID, number: int, body: Reply = AS_ANSWERED
) -> JobAnswer:
    return outcome_of(actions.post_reply(body.requester(request), worktree_id, number, body.text))


@router.post(PULL + "/feedback/{int:number}/dismiss", response=PullRequestAnswer)
@requires(Need.OPERATE)
def dismiss_feedback(
    request: HttpRequest, worktree_id: UUID, number: int, body: Change = NO_BODY
) -> PullRequestAnswer:
    return actions.dismiss_feedback(body.requester(request), worktree_id, number)
