from datetime import datetime
from html import unescape
from uuid import UUID

from django.http import HttpRequest
from django.utils.html import conditional_escape, strip_tags
from django.utils.translation import gettext as _
from ninja import Field, Router
from typing_extensions import TypedDict

from review_app.board import tidying
from review_app.models.reviews import PASSED
from review_app.web.board.dialogs import board_for, require_operated
from review_app.web.board.standing import Stage, Standing
from review_app.web.board.work import Work
from sessions_app.access import Need, access_of, requires
from sessions_app.rules.refusals import BadInput
from sessions_app.web.api.bodies import Change

MOST_AT_ONCE = 1000

router = Router(tags=["board"])


class Result(TypedDict):
    state: str
    passed: bool
    outdated: bool


class OtherWork(TypedDict):
    worktree: UUID
    files: list[str]


class Piece(TypedDict):
    id: UUID
    title: str
    group: Stage
    note: str
    repository: UUID
    worktree: UUID
    branch: str
    base: str | None
    chats: list[UUID]
    agents: list[str]
    lines_added: int | None
    lines_removed: int | None
    behind: int | None
    uncommitted: bool | None
    landed: bool
    conflicts: list[str]
    conflicts_with: list[OtherWork]
    check: Result | None
    review: Result | None
    request: UUID | None
    landing: UUID | None
    pull_request: int | None
    cost_usd: float
    last_activity_at: datetime


class Pieces(TypedDict):
    work: list[Piece]


class Archiving(Change):
    worktrees: list[UUID] = Field(default=[], max_length=MOST_AT_ONCE)
    chats: list[UUID] = Field(default=[], max_length=MOST_AT_ONCE)
    archived: bool = Field(default=True, description="false restores them.")


class Removal(Change):
    worktrees: list[UUID] | None = Field(default=None, max_length=MOST_AT_ONCE)
    landed: bool = Field(default=False, description="Only what has landed. With no ids, all of it.")
    delete_branches: bool = Field(default=False, description="Of the work that has landed.")


@router.get("/board", response=Pieces)
@requires(Need.NO_ROLE)
def get_board(request: HttpRequest) -> Pieces:
    """Every piece of work that you may see, in the board's order."""
    return {"work": [_serialize(each.work, each.standing) for each in board_for(request).entries]}


@router.post("/board/archive", response=tidying.Archived)
@requires(Need.OPERATE_SOMEWHERE)
def archive_work(request: HttpRequest, body: Archiving) -> tidying.Archived:
    require_operated(access_of(request), body.worktrees, body.chats)
    return tidying.archive_work(body.requester(request), body.worktrees, body.chats, body.archived)


@router.post("/board/remove", response=tidying.Removed)
@requires(Need.OPERATE_SOMEWHERE)
def remove_work(request: HttpRequest, body: Removal) -> tidying.Removed:
    """Answers once each worktree is removed or left. One with unsaved work is always left."""
    if body.worktrees is None and not body.landed:
        raise BadInput("nothing_chosen", _("Give `worktrees`, or set `landed` to true."))
    require_operated(access_of(request), body.worktrees or ())
    how = (body.worktrees, body.landed, body.delete_branches)
    landed = [work.id for work in board_for(request).removable]
    return tidying.once_removed(tidying.remove_work(body.requester(request), *how, landed=landed))


def _serialize(work: Work, standing: Standing) -> Piece:
    worktree, outlook = work.worktree, work.outlook
    return {
        "id": work.id,
        "title": work.title,
        "group": standing.stage,
        "note": unescape(strip_tags(conditional_escape(standing.approves or standing.note))),
        "repository": work.repository.id,
        "worktree": worktree.id,
        "branch": worktree.branch,
        "base": outlook.base if outlook else None,
        "chats": [chat.id for chat in work.chats],
        "agents": list(dict.fromkeys(chat.agent for chat in work.chats)),
        "lines_added": None if work.in_place else worktree.lines_added,
        "lines_removed": None if work.in_place else worktree.lines_removed,
        "behind": outlook.behind if outlook else None,
        "uncommitted": outlook.uncommitted if outlook else None,
        "landed": work.has_landed,
        "conflicts": work.conflicts,
        "conflicts_with": [
            {"worktree": other.id, "files": paths} for other, paths in work.overlaps
        ],
        "check": _check(work),
        "review": _review(work),
        "request": work.request.id if work.request else None,
        "landing": work.landing.id if work.landing else None,
        "pull_request": work.pull_request.number if work.pull_request else None,
        "cost_usd": work.cost_usd,
        "last_activity_at": work.last_activity_at,
    }


def _check(work: Work) -> Result | None:
    if not (check := work.check):
        return None
    return {"state": check.state, "passed": check.succeeded, "outdated": check.is_outdated}


def _review(work: Work) -> Result | None:
    if not (review := work.review):
        return None
    passed = (review.state, review.verdict) == PASSED
    return {"state": review.state, "passed": passed, "outdated": work.review_is_outdated}
