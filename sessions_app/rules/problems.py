"""What can keep a message from its answer, and what kind of trouble each is."""

from dataclasses import dataclass
from enum import StrEnum

from sessions_app.rules.lease import OwnerVerdict


class Code(StrEnum):
    NO_WORKER = "no_worker"
    AT_CAPACITY = "at_capacity"
    OWNERSHIP_UNKNOWN = "ownership_unknown"
    DISK_FULL = "disk_full"
    WORKTREE_PREPARING = "worktree_preparing"
    WORKTREE_UNREADY = "worktree_unready"
    START_FAILED = "owner_restart_failed"
    SIGNED_OUT = "signed_out"
    RATE_LIMITED = "rate_limited"
    BUDGET_SPENT = "budget_spent"
    PROVIDER_ERROR = "provider_error"
    CHAT_ARCHIVED = "chat_archived"
    ATTACHMENT_UNSAVED = "attachment_unsaved"
    NOT_TAKEN = "not_taken"
    PROCESS_EXITED = "provider_process_exited"
    WORKER_LOST = "worker_lost"
    CUT_OFF = "cut_off"
    SHUTDOWN = "shutdown"
    CONVERSATION_LOST = "conversation_lost"


class ProblemKind(StrEnum):
    TRANSIENT = "transient"  # the message waits
    FAILED = "failed"  # only the user tries again
    INTERRUPTED = "interrupted"  # as failed, and the agent may have done part of the work
    UNRESUMABLE = "unresumable"  # as failed, and a new chat is the way on


_KINDS = {
    ProblemKind.TRANSIENT: (
        *(Code.NO_WORKER, Code.AT_CAPACITY, Code.OWNERSHIP_UNKNOWN),
        *(Code.DISK_FULL, Code.WORKTREE_PREPARING),
    ),
    ProblemKind.FAILED: (
        *(Code.START_FAILED, Code.SIGNED_OUT, Code.RATE_LIMITED, Code.PROVIDER_ERROR),
        *(Code.CHAT_ARCHIVED, Code.ATTACHMENT_UNSAVED, Code.NOT_TAKEN, Code.WORKTREE_UNREADY),
        Code.BUDGET_SPENT,
    ),
    ProblemKind.INTERRUPTED: (Code.PROCESS_EXITED, Code.WORKER_LOST, Code.CUT_OFF, Code.SHUTDOWN),
    ProblemKind.UNRESUMABLE: (Code.CONVERSATION_LOST,),
}


def kind_of(code: Code) -> ProblemKind:
    return next(kind for kind, codes in _KINDS.items() if code in codes)


STOPPAGES = (Code.RATE_LIMITED, Code.BUDGET_SPENT)
# After one of these, looking at the chat would only repeat the failure, so it starts nothing.
BARS_WARMING = frozenset({Code.START_FAILED, Code.SIGNED_OUT, Code.CONVERSATION_LOST})


@dataclass(frozen=True)
class Problem:
    code: Code
    message: str
    remedy: str = ""
    owner_verdict: OwnerVerdict = OwnerVerdict.EXITED

    @property
    def kind(self) -> ProblemKind:
        return kind_of(self.code)

    @property
    def text(self) -> str:
        return f"{self.message}\n{self.remedy}".strip()
