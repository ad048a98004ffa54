from enum import StrEnum


class Phase(StrEnum):
    PLANNING = "planning"
    AWAITING_APPROVAL = "awaiting_approval"
    ACTIVE = "active"
    REVIEWING = "reviewing"
    PAUSED = "paused"
    COMPLETE = "complete"
    CLEARED = "cleared"


FINISHED = (Phase.COMPLETE, Phase.CLEARED)
WORKING = (Phase.PLANNING, Phase.ACTIVE)
UNDER_WAY = (*WORKING, Phase.REVIEWING)


def phase_of(stage: str, *, paused: bool, under_review: bool) -> Phase:
    """The stage is how far the work has come. A pause or a review only lies over it."""
    if stage in FINISHED:
        return Phase(stage)
    if paused:
        return Phase.PAUSED
    return Phase.REVIEWING if under_review else Phase(stage)


class Pause(StrEnum):
    USER = "user"
    OFF = "off"
    STOPPED = "stopped"
    REWOUND = "rewound"
    RESTART = "restart"
    FAULT = "fault"
    RECOVERED = "recovered"
    STALE = "stale"
    NO_SNAPSHOT = "no_snapshot"
    NEEDS_USER = "needs_user"
    REVISIONS = "revisions"
    NO_PROGRESS = "no_progress"
    NO_REPORT = "no_report"
    LONG_RUN = "long_run"
    HELD_MESSAGE = "held_message"
    OUTPUT_LIMIT = "output_limit"
    AGENT_FAILED = "agent_failed"
    NO_TOOLS = "no_tools"


BY_THE_USER = (Pause.USER, Pause.OFF, Pause.STOPPED, Pause.REWOUND)


class Kind(StrEnum):
    PLANNING = "planning"
    PLAN = "plan"
    PROGRESS = "progress"
    NODE = "node"
    FINAL = "final"
    CHANGE = "change"  # asked for with /review


OBSERVATIONS = (Kind.PLANNING, Kind.PROGRESS)  # these run beside the work, and accept nothing
OF_WORK = (Kind.NODE, Kind.FINAL, Kind.CHANGE)


class JobState(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    REPAIRING = "repairing"
    SUBMITTED = "submitted"
    APPLIED = "applied"
    STALE = "stale"
    FAILED = "failed"


JUDGING = (JobState.RUNNING, JobState.REPAIRING)
OPEN = (JobState.QUEUED, *JUDGING, JobState.SUBMITTED)
JOB_MOVES = {
    JobState.QUEUED: {JobState.RUNNING, JobState.STALE, JobState.FAILED},
    JobState.RUNNING: set(JobState) - {JobState.RUNNING, JobState.APPLIED},
    JobState.REPAIRING: set(JobState) - {JobState.RUNNING, JobState.APPLIED},
    JobState.SUBMITTED: {JobState.APPLIED, JobState.STALE},
    JobState.FAILED: {JobState.QUEUED, JobState.STALE},
}


class IllegalMove(Exception):
    pass


def moved(state: str, to: JobState) -> JobState:
    if to not in JOB_MOVES.get(JobState(state), ()):
        raise IllegalMove(f"A job that is {state} cannot become {to}.")
    return to


class Verdict(StrEnum):
    PASS = "pass"
    REVISE = "revise"
    NEEDS_USER = "needs_user"


class Cause(StrEnum):
    """Why an attempt began."""

    FIRST = "first"
    RETRY = "retry"
    MANUAL = "manual"
    RESUME = "resume"


class NodeState(StrEnum):
    PENDING = "pending"
    RUNNING = "running"
    REVIEWING = "reviewing"
    PASSED = "passed"
    NEEDS_REVISION = "needs_revision"
    AWAITING_USER = "awaiting_user"
    SKIPPED = "skipped"


class CheckState(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    DONE = "done"  # it ran to its end, whatever its exit code
    TIMED_OUT = "timed_out"
    OVERFLOWED = "overflowed"  # too much output, or of what its remark names
    ALTERED = "altered"  # it changed files of the snapshot
    CANCELLED = "cancelled"
    BROKEN = "broken"  # we could not run it


UNFINISHED = (CheckState.QUEUED, CheckState.RUNNING)
