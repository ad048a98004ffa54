"""A merge of the base into a worktree, whose conflicts are resolved there."""

from typing import Literal
from uuid import UUID

from django.http import HttpRequest
from ninja import Field, Router, Schema
from typing_extensions import TypedDict

from sessions_app.access import Need, requires
from sessions_app.actions.jobs import outcome_of
from sessions_app.actions.worktrees import conflicts
from sessions_app.actions.worktrees.repositories import find_worktree
from sessions_app.git.shipping.resolving import ConflictedFile
from sessions_app.queries import diffs
from sessions_app.queries.serializers import JobAnswer
from sessions_app.web.api.bodies import NO_BODY, Change
from sessions_app.web.api.worktrees import WithBase

router = Router(tags=["worktrees"])


class Resolution(Schema):
    path: str
    version: str = Field(description="As it was listed.")
    keep: Literal["ours", "theirs", "both", "text"]
    text: str = ""


class Resolutions(Change):
    choices: list[Resolution] = []


class Conflicts(TypedDict):
    files: list[ConflictedFile]


AS_THEY_ARE = Resolutions()


@router.get("/worktrees/{worktree_id}/conflicts", response=Conflicts)
@requires(Need.VIEW)
def list_conflicts(request: HttpRequest, worktree_id: UUID) -> Conflicts:
    return {"files": diffs.list_conflicts(find_worktree(worktree_id))}


@router.post("/worktrees/{worktree_id}/begin-merge", response=JobAnswer)
@requires(Need.OPERATE)
def begin_merge(request: HttpRequest, worktree_id: UUID, body: WithBase) -> JobAnswer:
    requester = body.requester(request)
    return outcome_of(conflicts.begin_merge(requester, worktree_id, body.branch, body.base))


@router.post("/worktrees/{worktree_id}/finish-merge", response=JobAnswer)
@requires(Need.OPERATE)
def finish_merge(
    request: HttpRequest, worktree_id: UUID, body: Resolutions = AS_THEY_ARE
) -> JobAnswer:
    choices = [choice.model_dump() for choice in body.choices]
    return outcome_of(conflicts.finish_merge(body.requester(request), worktree_id, choices))


@router.post("/worktrees/{worktree_id}/abort-merge", response=JobAnswer)
@requires(Need.OPERATE)
def abort_merge(request: HttpRequest, worktree_id: UUID, body: Change = NO_BODY) -> JobAnswer:
    return outcome_of(conflicts.abort_merge(body.requester(request), worktree_id))
