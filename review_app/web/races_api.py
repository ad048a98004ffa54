from uuid import UUID

from django.http import HttpRequest
from ninja import Field, Router, Schema
from pydantic import ConfigDict
from typing_extensions import TypedDict

from review_app.races import actions
from review_app.races.serializers import RaceAnswer, serialize_race
from review_app.races.store import find_race
from review_app.rules.races import LONGEST, PATIENCE, TIME_LIMIT
from sessions_app.access import Need, requires
from sessions_app.actions.worktrees.repositories import find_repository
from sessions_app.providers.events import ChatMode
from sessions_app.web.api.bodies import Change

router = Router(tags=["races"])

MOST_LISTED = 50


class NewEntrant(Schema):
    model_config = ConfigDict(extra="forbid")

    agent: str
    model: str | None = None
    effort: str | None = None


class NewRace(Change):
    text: str = Field(description="A prompt, or `/task` and an objective.")
    entrants: list[NewEntrant]
    base: str | None = None
    permission_mode: ChatMode | None = Field(
        None, description="Sandbox, or `ask` if there is none."
    )
    approves_plans: bool = Field(default=False, description="Of a task, once its review passes it.")
    time_limit_seconds: int = Field(
        TIME_LIMIT, ge=1, le=LONGEST, description="After which an entrant is stopped."
    )
    patience_seconds: int = Field(
        PATIENCE, ge=1, le=LONGEST, description="Of silence, before the others are judged."
    )


class Judging(Change):
    at_reset: bool = Field(default=False, description="Of the limit that has stopped its judge.")


AT_ONCE = Judging(at_reset=False)


class Choice(Change):
    chat: UUID | None = Field(description="The entrant's, or null to keep none.")
    land: bool = Field(default=False, description="Also land the files that were checked.")


class Races(TypedDict):
    races: list[RaceAnswer]


@router.post("/repos/{repository_id}/races", response=RaceAnswer)
@requires(Need.OPERATE)
def start_race(request: HttpRequest, repository_id: UUID, body: NewRace) -> RaceAnswer:
    """Gives one objective to each entrant, in a worktree of its own from the same commit."""
    mode = body.model_dump(include={"permission_mode"}, exclude_none=True)
    entrants = [
        (each.agent, mode | each.model_dump(exclude={"agent"}, exclude_none=True))
        for each in body.entrants
    ]
    times = (body.time_limit_seconds, body.patience_seconds)
    terms = actions.Terms(body.base or "", body.approves_plans, *times)
    return actions.start_race(body.requester(request), repository_id, body.text, entrants, terms)


@router.get("/repos/{repository_id}/races", response=Races)
@requires(Need.VIEW)
def list_races(request: HttpRequest, repository_id: UUID) -> Races:
    """The latest 50, newest first."""
    races = find_repository(repository_id).races.order_by("-created_at")[:MOST_LISTED]
    return {"races": list(map(serialize_race, races))}


@router.get("/races/{race_id}", response=RaceAnswer)
@requires(Need.VIEW)
def read_race(request: HttpRequest, race_id: UUID) -> RaceAnswer:
    """An entrant has a rank only if it passed the check and the reviewer found it good enough."""
    return serialize_race(find_race(race_id))


@router.post("/races/{race_id}/judge", response=actions.JudgingAnswer)
@requires(Need.OPERATE)
def judge_race(
    request: HttpRequest, race_id: UUID, body: Judging = AT_ONCE
) -> actions.JudgingAnswer:
    """Stops the entrants that still run. A finished race is judged again, as its files are now."""
    return actions.judge_now(body.requester(request), race_id, body.at_reset)


@router.post("/races/{race_id}/keep", response=actions.KeptAnswer)
@requires(Need.OPERATE)
def keep_entrant(request: HttpRequest, race_id: UUID, body: Choice) -> actions.KeptAnswer:
    """The other entrants' worktrees are removed, with their work saved."""
    return actions.keep(body.requester(request), race_id, body.chat, body.land)
