"""The life of an entry in a merge queue."""

from enum import StrEnum

from sessions_app.rules.lifecycle import Move

MOST_ROUNDS = 2  # with the agent, before the user is needed


class LandingState(StrEnum):
    QUEUED = "queued"
    CHECKING = "checking"
    WITH_AGENT = "with_agent"
    NEEDS_USER = "needs_user"
    LANDED = "landed"
    CANCELLED = "cancelled"


IN_LINE = (LandingState.QUEUED, LandingState.CHECKING)
UNDER_WAY = (*IN_LINE, LandingState.WITH_AGENT)
OPEN = (*UNDER_WAY, LandingState.NEEDS_USER)


class LandingMove(Move):
    WAIT = IN_LINE, LandingState.QUEUED
    CHECK = IN_LINE, LandingState.CHECKING
    HAND_BACK = IN_LINE, LandingState.WITH_AGENT
    REJOIN = (LandingState.WITH_AGENT,), LandingState.QUEUED
    ASK_USER = UNDER_WAY, LandingState.NEEDS_USER
    RETRY = (LandingState.NEEDS_USER,), LandingState.QUEUED
    LAND = IN_LINE, LandingState.LANDED
    CANCEL = OPEN, LandingState.CANCELLED


class Obstacle(StrEnum):
    """What the queue itself may find. An entry's `code` may also be one of git's refusals."""

    CONFLICT = "conflict"
    CHECK_FAILED = "check_failed"
    DEPENDENCIES_DIFFER = "dependencies_differ"
    TESTS_CHANGED = "tests_changed"
