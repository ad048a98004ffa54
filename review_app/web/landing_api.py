from uuid import UUID

from django.http import HttpRequest
from ninja import Field, Router

from review_app.landing import actions
from review_app.landing.actions import LandingAnswer, Landings, Wish
from sessions_app.access import Need, requires
from sessions_app.actions.jobs import outcome_of
from sessions_app.actions.worktrees.repositories import find_worktree
from sessions_app.queries.serializers import JobAnswer
from sessions_app.web.api.bodies import NO_BODY, Change
from sessions_app.web.api.worktrees import WithBase

router = Router(tags=["landing"])


class Land(Change):
    squash: bool = False
    message: str = Field(
        default="", description="Of a squash, for which one is drafted, or a merge."
    )
    commit: bool | str = Field(
        default=False, description="Commit its work first: with this message, or a drafted one."
    )
    despite_review: bool = Field(default=False, description="One that failed or is outdated.")
    despite_check: bool = Field(default=False, description="Do not run the check.")


class Retry(Change):
    despite_check: bool = Field(default=False, description="Do not run the check.")
    approve_tests: bool = Field(default=False, description="Those in `changed_tests`.")


class Merge(WithBase):
    squash: bool = False
    message: str = ""


PLAINLY, AS_BEFORE = Land(), Retry()


@router.post("/worktrees/{worktree_id}/land", response=LandingAnswer)
@requires(Need.OPERATE)
def land(request: HttpRequest, worktree_id: UUID, body: Land = PLAINLY) -> LandingAnswer:
    """Answers at once. If the branch is under way already, that entry is the answer."""
    wish = Wish(**body.model_dump(exclude={"op_id"}))
    return actions.land(body.requester(request), worktree_id, wish)


@router.get("/worktrees/{worktree_id}/landings", response=Landings)
@requires(Need.VIEW)
def list_landings(request: HttpRequest, worktree_id: UUID) -> Landings:
    """The latest hundred, newest first."""
    latest = find_worktree(worktree_id).landings.order_by("-created_at")[:100]
    return {"landings": list(map(actions.serialize_landing, latest))}


@router.get("/landings/{landing_id}", response=LandingAnswer)
@requires(Need.VIEW)
def read_landing(request: HttpRequest, landing_id: UUID) -> LandingAnswer:
    return actions.serialize_landing(actions.find_landing(landing_id))


@router.post("/landings/{landing_id}/retry", response=LandingAnswer)
@requires(Need.OPERATE)
def retry_landing(request: HttpRequest, landing_id: UUID, body: Retry = AS_BEFORE) -> LandingAnswer:
    """For one that needs you. It takes the branch as it is now."""
    how = (body.despite_check, body.approve_tests)
    return actions.retry_landing(body.requester(request), landing_id, *how)


@router.post("/landings/{landing_id}/cancel", response=LandingAnswer)
@requires(Need.OPERATE)
def cancel_landing(request: HttpRequest, landing_id: UUID, body: Change = NO_BODY) -> LandingAnswer:
    return actions.cancel_landing(body.requester(request), landing_id)


@router.post("/worktrees/{worktree_id}/merge", response=JobAnswer)
@requires(Need.OPERATE)
def merge_into_base(request: HttpRequest, worktree_id: UUID, body: Merge) -> JobAnswer:
    """Waits for its place in the queue. A conflict or a failing check is refused."""
    what = (body.branch, body.base, body.squash, body.message)
    return outcome_of(actions.merge_into_base(body.requester(request), worktree_id, *what))
