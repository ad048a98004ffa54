from typing import Any, Literal
from uuid import UUID

from django.http import HttpRequest
from django.shortcuts import get_object_or_404
from ninja import Field, Router
from typing_extensions import TypedDict

from orca_web.platform.text import storable
from review_app import actions, serializers
from review_app.actions import SettingsAnswer
from review_app.models import Check, Review
from review_app.serializers import ReviewAnswer, ReviewSummary, TaskAnswer
from sessions_app.access import Need, requires
from sessions_app.queries.serializers import MessageAnswer
from sessions_app.web.api.bodies import NO_BODY, Change
from sessions_app.web.shell.pages import find_chat

router = Router(tags=["tasks"])


class Control(Change):
    command: Literal[
        "approve",
        "auto-approve-on",
        "auto-approve-off",
        "pause",
        "off",
        "on",
        "clear",
        "resume",
        "retry-review",
        "skip-review",
        "repair",
    ]
    revision: int | None = Field(None, description="Refuse if the task has changed since.")
    task: UUID | None = Field(None, description="Refuse if another has taken its place.")


class ReviewControl(Change):
    command: Literal["retry-review", "resume", "clear"]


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
