from enum import StrEnum

from sessions_app.rules.lifecycle import Move


class WorktreeState(StrEnum):
    CREATING = "creating"
    READY = "ready"
    FAILED = "failed"
    MISSING = "missing"  # its folder went without our doing
    REMOVED = "removed"


GONE = (WorktreeState.MISSING, WorktreeState.REMOVED)


class WhenDone(StrEnum):
    """What follows when an agent finishes with changes. Each includes the ones before it."""

    NOTHING = "nothing"
    CHECK = "check"
    REVIEW = "review"
    LAND = "land"


class WorktreeMove(Move):
    CHECK_OUT = (WorktreeState.CREATING,), WorktreeState.READY
    FAIL = (WorktreeState.CREATING,), WorktreeState.FAILED
    VANISH = (WorktreeState.READY,), WorktreeState.MISSING
    REAPPEAR = (WorktreeState.MISSING,), WorktreeState.READY
    REMOVE = (WorktreeState.READY, *GONE), WorktreeState.REMOVED
    BRING_BACK = (WorktreeState.READY, *GONE), WorktreeState.READY
