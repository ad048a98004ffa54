"""What a user who is away is told of, and how long Orca keeps trying."""

from datetime import timedelta
from enum import StrEnum

from sessions_app.rules.lifecycle import Move

# A page that shows the news has this long to say so, and the rest of a burst to arrive.
GATHERING = timedelta(seconds=3)
GIVEN_UP_AFTER = timedelta(days=1)
KEPT_FOR = timedelta(days=7)
LONGEST_WAIT = timedelta(minutes=15)


class AlertEvent(StrEnum):
    APPROVAL = "approval"
    QUESTION = "question"
    PLAN = "plan"
    FAILED = "failed"
    LIMIT = "limit"
    BUDGET = "budget"
    PAUSED = "paused"
    CHECK_FAILED = "check_failed"
    NEEDS_YOU = "needs_you"
    FINISHED = "finished"
    READY = "ready"
    LANDED = "landed"
    NOT_LANDED = "not_landed"
    RACE_FINISHED = "race_finished"


class ReceiverFormat(StrEnum):
    PUSH = "push"
    JSON = "json"
    NTFY = "ntfy"


class AlertState(StrEnum):
    WAITING = "waiting"
    SENT = "sent"
    SEEN = "seen"  # on a page, before it was sent
    DROPPED = "dropped"


class AlertMove(Move):
    SEND = (AlertState.WAITING,), AlertState.SENT
    SEE = (AlertState.WAITING,), AlertState.SEEN
    DROP = (AlertState.WAITING,), AlertState.DROPPED


def wait_after(tries: int) -> timedelta:
    return min(timedelta(seconds=2 ** min(tries, 10)), LONGEST_WAIT)
