from django.db.models import Q
from django.utils import timezone
from typing_extensions import TypedDict

from review_app.evidence.files import identity_of
from review_app.models import Entrant, Race
from review_app.models.races import outcome_of
from sessions_app.queries import usage
from sessions_app.queries.usage import Total


class Citation(TypedDict):
    path: str
    line: int
    quote: str


class TrialAnswer(TypedDict):
    tests_of: str | None  # an entrant's letter, or null for the tests as they were
    succeeded: bool | None


class EntrantAnswer(TypedDict):
    letter: str
    chat: str
    worktree: str
    agent: str
    model: str | None
    state: str
    cause: str | None
    seconds: float
    usage: Total
    files: list[str]
    outdated: bool  # its files have changed since they were checked
    check_succeeded: bool | None
    trials: list[TrialAnswer]
    rank: int | None
    finding: str | None
    citations: list[Citation]
    kept: bool


class RaceAnswer(TypedDict):
    id: str
    repo: str
    state: str
    result: str | None
    summary: str | None
    settled: bool  # a user has kept one, or none
    entrants: list[EntrantAnswer]


def serialize_race(race: Race) -> RaceAnswer:
    """Its entrants are in the order in which they were given."""
    return {
        "id": str(race.id),
        "repo": str(race.repository_id),
        "state": race.state,
        "result": None if race.is_open else race.result,
        "summary": None if race.is_open else race.summary or None,
        "settled": race.is_settled,
        "entrants": list(map(serialize_entrant, race.entrants.whole().order_by("id"))),
    }


def serialize_entrant(entrant: Entrant) -> EntrantAnswer:
    chat, race = entrant.chat, entrant.race
    # A judge belongs to one entrant's chat, but is no part of what that entrant cost.
    own = chat.spends.filter(Q(of_review=False) | Q(turn__chat__review__isnull=False))
    return {
        "letter": entrant.letter,
        "chat": str(chat.id),
        "worktree": str(chat.worktree_id),
        "agent": chat.agent,
        "model": chat.saved_options.get("model"),
        "state": entrant.state,
        "cause": entrant.cause or None,
        "seconds": ((entrant.ended_at or timezone.now()) - race.created_at).total_seconds(),
        "usage": usage.total_of(own, entrant.letter),
        "files": entrant.survey.get("files", []),
        "outdated": is_outdated(entrant),
        "check_succeeded": entrant.check_succeeded,
        "trials": [
            {
                "tests_of": trial.tests_of.letter if trial.tests_of else None,
                "succeeded": outcome_of(trial.run),
            }
            for trial in entrant.trials.select_related("tests_of", "run")
        ],
        "rank": entrant.rank,
        "finding": entrant.finding or None,
        "citations": entrant.citations,
        "kept": entrant.is_kept,
    }


def is_outdated(entrant: Entrant) -> bool:
    now = entrant.chat.worktree.files_identity
    return bool(entrant.snapshot) and identity_of(entrant.snapshot) != now
