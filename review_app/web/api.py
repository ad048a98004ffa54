from typing import Any, Literal
from uuid import UUID

from django.http import HttpRequest
from django.shortcuts import get_object_or_404
from django.utils.translation import gettext as _
from ninja import Field, Router
from typing_extensions import TypedDict

from orca_web.platform.text import storable
from review_app import actions, serializers
from review_app.actions import SettingsAnswer
from review_app.models import Check, Review
from review_app.rules.states import Purpose
from review_app.serializers import CheckAnswer, ReviewAnswer, ReviewSummary, TaskAnswer
from sessions_app.access import Need, requires
from sessions_app.actions.jobs import outcome_of
from sessions_app.actions.worktrees.repositories import find_worktree
from sessions_app.queries.serializers import MessageAnswer
from sessions_app.rules.refusals import NotFound
from sessions_app.web.api.bodies import NO_BODY, Change
from sessions_app.web.shell.pages import find_chat

router = Router(tags=["tasks"])


class Control(Change):
    command: Literal[
        "approve",
        "auto-approve-on",
        "auto-approve-off",
        "land-on",
        "land-off",
        "pause",
        "off",
        "on",
        "clear",
        "resume",
        "retry-review",
        "skip-review",
        "repair",
        "restore",
        "approve-tests",
        "reject-tests",
        "waive-check",
    ]
    revision: int | None = Field(
        None, description="Refuse if the task has changed since. Not `pause`."
    )
    task: UUID | None = Field(None, description="Refuse if another has taken its place.")


class ReviewControl(Change):
    command: Literal["retry-review", "resume", "clear"]


class CheckWish(Change):
    again: bool = Field(default=False, description="Even if it has passed on these very files.")


PLAIN_CHECK = CheckWish()


class Output(TypedDict):
    stdout: str
    stderr: str


class SettingsChanges(Change):
    overrides: dict[str, Any] = Field(description="By name. null gives one back to the default.")


class Reviews(TypedDict):
    jobs: list[ReviewSummary]


@router.get("/chats/{chat_id}/task", response=TaskAnswer)
@requires(Need.VIEW)
def read_task(request: HttpRequest, chat_id: UUID) -> TaskAnswer:
    """The chat's latest task. To start one, send the message `/task OBJECTIVE`."""
    return serializers.serialize_task(actions.find_task(find_chat(chat_id)))


@router.post("/chats/{chat_id}/task", response=TaskAnswer)
@requires(Need.OPERATE)
def control_task(request: HttpRequest, chat_id: UUID, body: Control) -> TaskAnswer:
    return actions.control_task(
        body.requester(request), chat_id, body.command, body.revision, body.task
    )


@router.get("/chats/{chat_id}/review-jobs", response=Reviews)
@requires(Need.VIEW)
def list_review_jobs(request: HttpRequest, chat_id: UUID) -> Reviews:
    """Of all the chat's tasks, oldest first."""
    found = Review.objects.filter(chat=find_chat(chat_id)).order_by("card__seq")
    found = found.select_related("chat__worktree").prefetch_related("checks", "outcomes")
    return {"jobs": list(map(serializers.serialize_review, found))}


@router.get("/review-jobs/{review_id}", response=ReviewAnswer)
@requires(Need.VIEW)
def read_review_job(request: HttpRequest, review_id: UUID) -> ReviewAnswer:
    return serializers.serialize_review_in_detail(get_object_or_404(Review, id=review_id))


@router.post("/review-jobs/{review_id}", response=ReviewSummary)
@requires(Need.OPERATE)
def control_review(request: HttpRequest, review_id: UUID, body: ReviewControl) -> ReviewSummary:
    """For the chat's latest /review. `clear` cancels it."""
    return actions.control_review(body.requester(request), review_id, body.command)


@router.post("/review-jobs/{review_id}/send-findings", response=MessageAnswer)
@requires(Need.OPERATE)
def send_findings(request: HttpRequest, review_id: UUID, body: Change = NO_BODY) -> MessageAnswer:
    return actions.send_findings(body.requester(request), review_id)


@router.get("/review-jobs/{review_id}/checks/{number}", response=Output)
@requires(Need.VIEW)
def read_check_output(request: HttpRequest, review_id: UUID, number: int) -> Output:
    check = get_object_or_404(Check, review=review_id, number=number)
    return {"stdout": check.stdout, "stderr": check.stderr}


@router.post("/worktrees/{worktree_id}/check", response=CheckAnswer)
@requires(Need.OPERATE)
def run_check(
    request: HttpRequest, worktree_id: UUID, body: CheckWish = PLAIN_CHECK
) -> CheckAnswer:
    """Answers once it has run. One that fails is run on the base too."""
    asked = actions.run_check(body.requester(request), worktree_id, body.again)
    outcome_of(asked)
    own = Check.objects.filter(worktree=worktree_id, review=None, number=asked["number"])
    return serializers.serialize_check(own.get(purpose=Purpose.CHECK))


@router.get("/worktrees/{worktree_id}/check", response=CheckAnswer)
@requires(Need.VIEW)
def read_check(request: HttpRequest, worktree_id: UUID) -> CheckAnswer:
    """The latest. While it runs, `output` has the end of what it has printed."""
    if check := actions.latest_check(find_worktree(worktree_id)):
        return serializers.serialize_check(check)
    raise NotFound(_("No check has run in this worktree."))


@router.post("/worktrees/{worktree_id}/check/send-failure", response=MessageAnswer)
@requires(Need.OPERATE)
def send_failure(request: HttpRequest, worktree_id: UUID, body: Change = NO_BODY) -> MessageAnswer:
    """Gives the end of the latest check's output to the worktree's latest chat."""
    return actions.send_failure(body.requester(request), worktree_id)


@router.get("/repos/{repository_id}/review-settings", response=SettingsAnswer)
@requires(Need.VIEW)
def read_review_settings(request: HttpRequest, repository_id: UUID) -> SettingsAnswer:
    return actions.read_settings(repository_id)


@router.patch("/repos/{repository_id}/review-settings", response=SettingsAnswer)
@requires(Need.OPERATE)
def change_review_settings(
    request: HttpRequest, repository_id: UUID, body: SettingsChanges
) -> SettingsAnswer:
    """A review keeps the settings that it began with."""
    return actions.change_settings(body.requester(request), repository_id, storable(body.overrides))
