"""A chat's status is derived from facts at the end of every change, and never set."""

from enum import StrEnum


class Status(StrEnum):
    IDLE = "idle"
    WORKING = "working"
    NEEDS_INPUT = "needs_input"
    ERROR = "error"


class ChatRole(StrEnum):
    USER = "user"
    PREWARMED = "prewarmed"  # unlisted; its agent starts while a first message is being typed
    REVIEWER = "reviewer"  # it has only Orca's tools, and takes no user's message


class Supervision(StrEnum):
    """What a supervisor makes of the chat, for the sidebar."""

    RUNNING = "running"  # another turn follows by itself
    REVIEWING = "reviewing"
    APPROVAL = "approval"
    BLOCKED = "blocked"


UNDER_WAY = (Supervision.RUNNING, Supervision.REVIEWING)


def status_of(*, asking: bool, in_turn: bool, failed: bool) -> Status:
    if asking:
        return Status.NEEDS_INPUT
    if in_turn:
        return Status.WORKING
    return Status.ERROR if failed else Status.IDLE
