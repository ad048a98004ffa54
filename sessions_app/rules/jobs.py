"""A host job's life. What each kind of job is and does is in `job_kinds`."""

from enum import StrEnum

from sessions_app.rules.lifecycle import Move

CANCELLED = "cancelled"  # the error code of a job that the user called off


class HostJobState(StrEnum):
    WAITING = "waiting"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"


OPEN = (HostJobState.WAITING, HostJobState.RUNNING)


class HostJobMove(Move):
    CLAIM = OPEN, HostJobState.RUNNING  # a running one is claimed again if its worker has gone
    SET_ASIDE = (HostJobState.RUNNING,), HostJobState.WAITING
    FINISH = OPEN, HostJobState.DONE
    FAIL = OPEN, HostJobState.FAILED
