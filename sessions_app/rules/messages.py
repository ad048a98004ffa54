"""A message's life. It is written to an agent only on the move from `queued` to `sending`."""

from enum import StrEnum

from sessions_app.rules.lifecycle import Move

MAX_CHARACTERS = 1_000_000
MAX_QUEUED = 200
EDITING_TERM = 30  # seconds that a message waits for an editor who has fallen silent


class MessageState(StrEnum):
    QUEUED = "queued"  # stored, and provably not with the agent
    SENDING = "sending"  # stored as about to be written
    DELIVERED = "delivered"  # the agent acknowledged it
    REJECTED = "rejected"  # provably not taken
    WITHDRAWN = "withdrawn"
    UNCONFIRMED = "unconfirmed"  # written, never acknowledged, and the agent is gone


class Origin(StrEnum):
    USER = "user"
    COMMAND = "command"  # the user's, for the supervisor and not for the agent
    SUPERVISOR = "supervisor"


class MessageMove(Move):
    WRITE = (MessageState.QUEUED,), MessageState.SENDING
    REJECT = (MessageState.QUEUED,), MessageState.REJECTED
    WITHDRAW = (MessageState.QUEUED,), MessageState.WITHDRAWN
    CARRY_OUT = (MessageState.QUEUED,), MessageState.DELIVERED  # a command
    ACKNOWLEDGE = (MessageState.SENDING,), MessageState.DELIVERED
    # The agent turned it down, or died with all of it in the pipe.
    TAKE_BACK = (MessageState.SENDING,), MessageState.QUEUED
    LOSE_TRACK = (MessageState.SENDING,), MessageState.UNCONFIRMED  # it may have run


def title_from(text: str, longest: int = 60) -> str:
    words = text.strip().partition("\n")[0].split(maxsplit=longest)
    line = " ".join(words)
    if len(line) <= longest:
        return line
    return line[: longest + 1].rsplit(" ", 1)[0][:longest] + "…"
