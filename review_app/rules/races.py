from enum import StrEnum

from sessions_app.rules.lifecycle import Move

LETTERS = "ABCDE"  # all that the judge knows an entrant by
TIME_LIMIT, PATIENCE, LONGEST = 2 * 3600, 300, 7 * 24 * 3600  # seconds
MOST_PROMPTS = 3  # to the judge


class RaceState(StrEnum):
    RUNNING = "running"
    JUDGING = "judging"
    FINISHED = "finished"


class RaceMove(Move):
    JUDGE = (RaceState.RUNNING,), RaceState.JUDGING
    FINISH = (RaceState.RUNNING, RaceState.JUDGING), RaceState.FINISHED
    REOPEN = (RaceState.FINISHED,), RaceState.RUNNING


class Result(StrEnum):
    RANKED = "ranked"
    NONE_GOOD_ENOUGH = "none_good_enough"
    UNJUDGED = "unjudged"  # the judge failed, or the user chose without it


class EntrantState(StrEnum):
    RUNNING = "running"
    FINISHED = "finished"
    FAILED = "failed"
    TIMED_OUT = "timed_out"
