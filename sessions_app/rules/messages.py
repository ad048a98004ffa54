"""A message's life. It is written to an agent only on the move from `queued` to `sending`."""

from enum import StrEnum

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


class Move(StrEnum):
    WRITE = "write"
    ACKNOWLEDGE = "acknowledge"
    REJECT = "reject"
    WITHDRAW = "withdraw"
    TAKE_BACK = "take_back"  # the agent turned it down, or died with all of it in the pipe
    LOSE_TRACK = "lose_track"
    CARRY_OUT = "carry_out"  # a command


MOVES = {
    (MessageState.QUEUED, Move.CARRY_OUT): MessageState.DELIVERED,
    (MessageState.QUEUED, Move.WRITE): MessageState.SENDING,
    (MessageState.QUEUED, Move.REJECT): MessageState.REJECTED,
    (MessageState.QUEUED, Move.WITHDRAW): MessageState.WITHDRAWN,
    (MessageState.SENDING, Move.ACKNOWLEDGE): MessageState.DELIVERED,
    (MessageState.SENDING, Move.TAKE_BACK): MessageState.QUEUED,
    (MessageState.SENDING, Move.LOSE_TRACK): MessageState.UNCONFIRMED,  # it may have run
}


class IllegalMove(Exception):
    pass


def after(state: str, move: Move) -> MessageState:
    try:
        return MOVES[MessageState(state), move]
    except KeyError:
        raise IllegalMove(f"A message that is {state} cannot {move}.") from None


def title_from(text: str, longest: int = 60) -> str:
    words = text.strip().partition("\n")[0].split(maxsplit=longest)
    line = " ".join(words)
    if len(line) <= longest:
        return line
    return line[: longest + 1].rsplit(" ", 1)[0][:longest] + "…"
