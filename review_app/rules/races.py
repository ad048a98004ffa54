from collections.abc import Sequence
from datetime import datetime, timedelta
from enum import StrEnum

from sessions_app.rules.lifecycle import Move

LETTERS = "ABCDE"  # all that the judge knows an entrant by
TIME_LIMIT, PATIENCE, LONGEST = 2 * 3600, 60, 7 * 24 * 3600  # seconds
BUSY_PATIENCE = 10  # times as long, for one that is not silent
MOST_PROMPTS = 3  # to the judge


class RaceState(StrEnum):
    RUNNING = "running"
    JUDGING = "judging"
    FINISHED = "finished"


class RaceMove(Move):
    JUDGE = (RaceState.RUNNING,), RaceState.JUDGING
    FINISH = (RaceState.RUNNING, RaceState.JUDGING), RaceState.FINISHED
    REOPEN = (RaceState.JUDGING, RaceState.FINISHED), RaceState.RUNNING


class Result(StrEnum):
    RANKED = "ranked"
    NONE_GOOD_ENOUGH = "none_good_enough"
    UNJUDGED = "unjudged"  # the judge failed, or the user chose without it


class EntrantState(StrEnum):
    RUNNING = "running"
    FINISHED = "finished"
    FAILED = "failed"
    STOPPED = "stopped"  # by the race: at its time limit, or because a user went on without it


def waits_until(
    passed: Sequence[datetime], heard: Sequence[datetime], patience: timedelta
) -> datetime:
    """For the entrants that still run, given when each was last heard and when the others passed.

    It can be soon, since nobody is stopped then, and one that passes later is judged too.
    """
    return min(max(min(passed), *heard) + patience, max(passed) + BUSY_PATIENCE * patience)
