from enum import StrEnum

from sessions_app.rules.lifecycle import Move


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


class TaskMove(Move):
    """Of its stage."""

    ACCEPT_PLAN = (*WORKING, Phase.AWAITING_APPROVAL), Phase.AWAITING_APPROVAL
    WITHDRAW_PLAN = (Phase.AWAITING_APPROVAL,), Phase.PLANNING
    APPROVE = (Phase.AWAITING_APPROVAL,), Phase.ACTIVE
    COMPLETE = (Phase.ACTIVE,), Phase.COMPLETE
    REOPEN = (Phase.COMPLETE,), Phase.ACTIVE
    EDIT = (*WORKING, Phase.AWAITING_APPROVAL), Phase.PLANNING
    CLEAR = (*WORKING, Phase.AWAITING_APPROVAL), Phase.CLEARED
    RESTORE = (Phase.CLEARED,), Phase.PLANNING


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
    TESTS_CHANGED = "tests_changed"
    BLOCKER = "blocker"
    LIMIT = "limit"
    BUDGET = "budget"


STOPPAGES = (Pause.LIMIT, Pause.BUDGET)
BY_THE_USER = (Pause.USER, Pause.OFF, Pause.STOPPED, Pause.REWOUND)


class ReviewKind(StrEnum):
    PLANNING = "planning"
    PLAN = "plan"
    PROGRESS = "progress"
    NODE = "node"
    FINAL = "final"
    CHANGE = "change"  # asked for with /review


# These run beside the work, and accept nothing.
OBSERVATIONS = (ReviewKind.PLANNING, ReviewKind.PROGRESS)
OF_WORK = (ReviewKind.NODE, ReviewKind.FINAL, ReviewKind.CHANGE)


class ReviewState(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    REPAIRING = "repairing"
    SUBMITTED = "submitted"
    APPLIED = "applied"
    STALE = "stale"
    FAILED = "failed"


JobState: type[ReviewState] = ReviewState  # the first migration knows it by this name
JUDGING = (ReviewState.RUNNING, ReviewState.REPAIRING)
OPEN = (ReviewState.QUEUED, *JUDGING, ReviewState.SUBMITTED)


class ReviewMove(Move):
    BEGIN = (ReviewState.QUEUED,), ReviewState.RUNNING
    REPAIR = JUDGING, ReviewState.REPAIRING
    REQUEUE = (*JUDGING, ReviewState.FAILED), ReviewState.QUEUED
    SUBMIT = JUDGING, ReviewState.SUBMITTED
    OBJECT = (ReviewState.QUEUED,), ReviewState.SUBMITTED  # Orca does, with no reviewer
    APPLY = (ReviewState.SUBMITTED,), ReviewState.APPLIED
    VOID = (*OPEN, ReviewState.FAILED), ReviewState.STALE
    FAIL = (ReviewState.QUEUED, *JUDGING), ReviewState.FAILED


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


class NodeMove(Move):
    START = (NodeState.PENDING, NodeState.NEEDS_REVISION), NodeState.RUNNING
    REPORT = (NodeState.RUNNING,), NodeState.REVIEWING
    LOSE_REVIEW = (NodeState.REVIEWING,), NodeState.RUNNING
    PASS = (NodeState.REVIEWING,), NodeState.PASSED
    SEND_BACK = (NodeState.REVIEWING, NodeState.AWAITING_USER), NodeState.NEEDS_REVISION
    ASK_USER = (NodeState.REVIEWING,), NodeState.AWAITING_USER
    SKIP = (NodeState.RUNNING, NodeState.NEEDS_REVISION, NodeState.AWAITING_USER), NodeState.SKIPPED
    REWORK = tuple(NodeState), NodeState.PENDING


class Proof(StrEnum):
    """What a pass rests on."""

    CHECKS_PASSED = "checks_passed"
    TESTS_CHANGED = "tests_changed"  # the checks passed, but not with the tests as they were
    CHECK_FAILED = "check_failed"  # as it may until a task's last node
    CHECK_WAIVED = "check_waived"
    NOT_RUN = "not_run"


class Purpose(StrEnum):
    """Of a run."""

    CHECK = "check"  # the repository's command
    NAMED = "named"  # one that the agent named as its proof
    REVIEWER = "reviewer"
    BASE = "base"  # the check, without the work
    OLD_TESTS = "old_tests"  # the check, with the tests as they were
    NEW_TESTS = "new_tests"  # the new tests, on the base's code
    LANDING = "landing"  # the check, for the merge queue
    TRIAL = "trial"  # the check, on a race's entrant with other tests than its own


DECIDING = (Purpose.CHECK, Purpose.NAMED)
ON_OTHER_FILES = (Purpose.BASE, Purpose.OLD_TESTS, Purpose.NEW_TESTS)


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


class CheckMove(Move):
    BEGIN = UNFINISHED, CheckState.RUNNING  # its host job may be tried again
    CANCEL = UNFINISHED, CheckState.CANCELLED
    FINISH = (CheckState.RUNNING,), CheckState.DONE
    TIME_OUT = (CheckState.RUNNING,), CheckState.TIMED_OUT
    OVERFLOW = (CheckState.RUNNING,), CheckState.OVERFLOWED
    ALTER = (CheckState.RUNNING,), CheckState.ALTERED
    BREAK = UNFINISHED, CheckState.BROKEN
