"""What Orca needs from each kind of agent."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from sessions_app.providers.events import Decision, Event, Image, OptionName, PermissionMode

Environment = Mapping[str, str]


class AgentMissing(Exception):
    """The agent's program was not found. The text says where we looked and what to do."""


@dataclass(frozen=True)
class Write:
    """One JSON frame for the agent's standard input."""

    frame: dict[str, Any]


Output = Event | Write


@dataclass(frozen=True)
class Launch:
    program: Path
    folder: Path
    environment: Environment
    permission_mode: PermissionMode  # applies from the spawn, so no turn runs under a looser one
    resume: str = ""  # a conversation id; empty for a new conversation


class Adapter(Protocol):
    """One process's side of a wire protocol. It does no I/O: every method returns at once."""

    def command(self) -> list[str]: ...

    def environment(self) -> dict[str, str]: ...

    def open(self) -> list[Output]:
        """Begin the handshake, which leads to `Ready`, `StartRefused` or the process's exit."""

    def receive(self, frame: dict[str, Any]) -> list[Output]:
        """Translate one frame. An unknown one is logged and gives nothing."""

    def send(
        self, message_id: str, text: str, attachments: Sequence[Image | Path] = ()
    ) -> list[Output]:
        """Leads to `Acknowledged` and `TurnEnded`, or to `NotTaken`. In mid-turn, it steers."""

    def answer(
        self, key: str, decision: Decision, answers: Mapping[str, Sequence[str]], note: str
    ) -> list[Output]:
        """Settle a request. `answers` is keyed by question text; `note` explains a denial."""

    def set_option(self, name: OptionName, value: str) -> list[Output]:
        """Leads to one `OptionAnswered`."""

    def cancel(self) -> list[Output]:
        """End the turn, messages that have not run yet, and background tasks."""


@dataclass(frozen=True)
class Agent:
    name: str
    label: str
    can_steer: bool
    adapter: Callable[[Launch], Adapter]
    # Takes the configured path (or "") and the environment; raises AgentMissing.
    locate: Callable[[str, Environment], Path]
    sign_in_arguments: tuple[str, ...]
    is_signed_in: Callable[[Path, Environment], bool]
    # Takes a conversation id and a message id: is that message in the agent's own transcript?
    has_message: Callable[[str, str, Environment], bool]
