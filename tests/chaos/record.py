"""What a round leaves for the judge. Times are seconds since the epoch.

A chat is known by its name, which is also that of its worktree's folder, and a message by its
text. So an agent's own record can name both without any id of ours.
"""

import re
from dataclasses import dataclass, field

CHAT_NAME = re.compile(r"chat-\d+")
MESSAGE_TEXT = re.compile(r"message \d+ for chat-\d+")


@dataclass
class Sent:
    """A message that a user was told is accepted."""

    chat: str
    text: str
    # The user's own count of steps: when it joined the queue, and when it was last let go.
    # Retry moves both, and Send for a paused message only the second.
    queued: int
    released: int


@dataclass(frozen=True)
class Stored:
    """A message as the product shows it at the end."""

    chat: str
    text: str
    state: str
    op_id: str = ""
    is_retry: bool = False
    in_transcript: bool = True
    turn_cut: bool = False  # the transcript says that its turn failed or was stopped
    cause_code: str | None = None
    cause: str = ""
    written_at: float | None = None


@dataclass(frozen=True)
class Receipt:
    """An agent's own word that it got a message."""

    chat: str
    text: str
    at: float = 0


@dataclass(frozen=True)
class ChatAtEnd:
    status: str
    revision: int
    unsettled: bool = False  # starting, stopping, or with a lease that nobody answers for
    deaths: dict[int, float] = field(default_factory=dict)  # when each was stored, by its block


@dataclass
class Page:
    """What a socket has shown of a chat."""

    revision: int = 0
    states: dict[str, str] = field(default_factory=dict)  # of messages, by op_id
    whole: bool = True  # False once it was so far behind that it got only the latest items
    first_seen: dict[int, float] = field(default_factory=dict)  # by block


@dataclass
class Blow:
    """A fault that landed."""

    target: str
    how: str
    at: float
    over_at: float  # when the target was back; for a provider, when the API showed it gone
    chat: str = ""
    killed_at: float | None = None


@dataclass
class Record:
    sent: list[Sent] = field(default_factory=list)
    stored: list[Stored] = field(default_factory=list)
    receipts: list[Receipt] = field(default_factory=list)  # in the order received
    # True if receipts are taken beyond the agent, which may die between acknowledging and there.
    receipts_lag: bool = False
    chats: dict[str, ChatAtEnd] = field(default_factory=dict)
    pages: dict[str, Page] = field(default_factory=dict)
    twins: list[str] = field(default_factory=list)  # chats seen with two providers
    orphans: list[str] = field(default_factory=list)
    unequal_answers: list[str] = field(default_factory=list)
    blows: list[Blow] = field(default_factory=list)
    repeats: int = 0
    output: str = ""
    seconds: float = 0
