"""The kinds of work on a worktree, and what each keeps waiting."""

from enum import StrEnum


class JobKind(StrEnum):
    SETUP = "setup"
    COMMIT = "commit"
    DISCARD = "discard"
    RESTORE = "restore"  # undoes a discard
    UPDATE = "update"
    MERGE = "merge"
    PUSH = "push"
    PULL_REQUEST = "pull_request"
    REMOVE = "remove"
    RECREATE = "recreate"
    REWIND = "rewind"
    FORK = "fork"
    IMPORT = "import"


class JobState(StrEnum):
    WAITING = "waiting"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"


OPEN = (JobState.WAITING, JobState.RUNNING)
# While one is open, no provider starts and no turn begins: in its worktree, or in its own chat.
HOLDS_WORKTREE = (JobKind.SETUP, JobKind.REMOVE, JobKind.RECREATE, JobKind.REWIND)
FILLS_CHAT = (JobKind.FORK, JobKind.IMPORT)
# The rest run the user's own commands or hooks, which we never repeat unasked.
RESUMABLE = (JobKind.REMOVE, JobKind.RECREATE, JobKind.REWIND, JobKind.RESTORE, *FILLS_CHAT)
# These can be stopped while they run. The rest are brief, and must not be left half done.
STOPPABLE = (
    JobKind.SETUP,
    JobKind.COMMIT,
    JobKind.UPDATE,
    JobKind.MERGE,
    JobKind.PUSH,
    JobKind.PULL_REQUEST,
)
CANCELLED = "cancelled"  # the error code of a job that the user called off
