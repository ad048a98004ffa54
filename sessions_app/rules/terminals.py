"""A terminal's life. One that is closed has no row."""

from enum import StrEnum

from sessions_app.rules.lifecycle import Move

MOST_SHELLS = 10  # in one worktree
SIGN_IN_MINUTES = 30  # after which its terminal is closed
LARGEST_PASTE = 1_000_000  # bytes
LARGEST_SIZE = 500  # in columns, and in rows


class TerminalKind(StrEnum):
    SHELL = "shell"  # its tab closes when it ends
    SERVICE = "service"
    COMMAND = "command"
    SIGN_IN = "sign_in"


class TerminalState(StrEnum):
    OPENING = "opening"
    RUNNING = "running"
    ENDED = "ended"


class TerminalMove(Move):
    START = (TerminalState.OPENING,), TerminalState.RUNNING
    END = (TerminalState.OPENING, TerminalState.RUNNING), TerminalState.ENDED
