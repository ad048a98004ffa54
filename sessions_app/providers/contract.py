"""What Orca needs from each protocol that agents speak."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from sessions_app.providers.events import Decision, Event, Image, OptionName, PermissionMode
from sessions_app.providers.our_tools import ToolAccess
from sessions_app.rules.sandbox import Mount

Environment = Mapping[str, str]
Json = dict[str, Any]
# What reading a frame of the wrong shape raises.
MALFORMED = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)


@dataclass(frozen=True)
class Write:
    """One JSON frame for the agent's standard input."""

    frame: Json


@dataclass(frozen=True)
class Errand:
    """Work that blocks, to be done off the event loop. The adapter receives the frame it gives."""

    do: Callable[[], Json]


Output = Event | Write | Errand


@dataclass(frozen=True)
class Launch:
    program: Path
    folder: Path
    environment: Environment
    permission_mode: PermissionMode  # applies before `Ready`, so no turn runs under a looser one
    resume: str = ""  # a conversation id; empty for a new conversation
    fork_before: str | None = None  # open a copy of it, up to this place, or whole if empty
    arguments: tuple[str, ...] = ()  # the profile's, which go before the protocol's own
    secret_names: tuple[str, ...] = ()  # of the variables that hold the profile's secrets
    profile_names: tuple[str, ...] = ()  # of all the variables that the profile sets
    git_folder: Path | None = None  # of a linked worktree: REPOSITORY/.git/worktrees/NAME
    tools: ToolAccess | None = None
    confined_with: str = ""  # instructions, for an agent that is to have no tools but ours
    sandbox_home: Path | None = None  # if it runs in a sandbox: a folder there is for it to keep
    sandbox_chat: Path | None = None  # for a protocol with no history: the same, for one chat
    sandbox_scratch: Path | None = None  # for `sandbox_needs`: a folder that goes when it ends
    sandboxed_folders: Collection[Path] = ()  # for `sandbox_needs`: agents may have written in them

    @property
    def command(self) -> list[str]:
        return [str(self.program), *self.arguments]


@dataclass(frozen=True)
class SandboxNeeds:
    """What an agent must have in a sandbox, whose home folder is empty."""

    mounts: Sequence[Mount] = ()
    variables: Environment = field(default_factory=dict, repr=False)  # such as its key
    urls: Collection[str] = ()  # that the user's own settings name, so they may be private
    domains: Collection[str] = ()  # of its maker's API; `*.` stands for any name below
    unwanted: Collection[str] = ()  # that it calls by itself and can do without: no card asks
    # Keeps its sign-in fresh, from a thread: before a message, and often while it works.
    renew: Callable[[], None] | None = None


class Adapter(Protocol):
    """One process's side of a wire protocol. Every method returns at once."""

    def command(self) -> list[str]: ...

    def environment(self) -> dict[str, str]: ...

    def open(self) -> list[Output]:
        """Begin the handshake, which leads to `Ready`, `StartRefused` or the process's exit."""

    def receive(self, frame: Json) -> list[Output]:
        """Translate one frame. An unknown one is logged and gives nothing."""

    def send(
        self, message_id: str, text: str, attachments: Sequence[Image | Path] = ()
    ) -> list[Output]:
        """Leads to `Acknowledged` and `TurnEnded`, or to `NotTaken`. In mid-turn, it steers."""

    def answer(
        self, key: str, decision: Decision, answers: Mapping[str, Sequence[str]], note: str
    ) -> list[Output]:
        """Settle a request. `answers` is keyed by question text.

        A `note` comes with a denial, or with any decision if the request has `note_with_allow`.
        """

    def set_option(self, name: OptionName, value: str) -> list[Output]:
        """Leads to one `OptionAnswered`."""

    def cancel(self) -> list[Output]:
        """End the turn, its commands and the waiting messages; between turns, background tasks."""


@dataclass(frozen=True)
class Prompt:
    ref: str  # what the agent's own transcript knows it by
    text: str
    images: tuple[Image, ...] = ()


@dataclass(frozen=True)
class UsersCommand:
    """What the user ran with "!" in the agent's own terminal. The agent has its output."""

    text: str
    output: str
    exit_code: int | None = None  # not every agent records it


@dataclass(frozen=True)
class Recorded:
    at: str  # in ISO 8601; empty if it is not known
    what: Prompt | UsersCommand | Event


@dataclass(frozen=True)
class SavedConversation:
    id: str
    folder: str
    first_prompt: str
    changed_at: float


class NoSuchPrompt(Exception):
    """The agent's own transcript is gone, or lacks the message."""


@dataclass(frozen=True)
class History:
    """The conversations that an agent keeps on this machine, whoever began them."""

    # Latest first, of those whose folder passes the test.
    find: Callable[[Environment, Callable[[str], bool]], Iterator[SavedConversation]]
    read: Callable[[str, Environment, Path], Iterator[Recorded]]
    # Copies `launch.resume` up to a prompt, or whole, and leaves the original alone. Returns the
    # copy's id, or nothing if it would be empty. The callable runs a handshake and gives its id.
    fork: Callable[[Launch, str, Callable[[Launch], str]], str]
    resume_argument: str  # in a terminal, before the id
    exists: Callable[[str, Environment], bool]
    # For an agent that deletes old conversations: save these from that, put one back, and stop.
    keep: Callable[[Collection[str], Environment], None] = lambda *_: None
    bring_back: Callable[[str, Environment], None] = lambda *_: None
    let_go: Callable[[Collection[str], Environment], None] = lambda *_: None
    # Takes a worktree and its `sandbox_home`, and puts that conversation where the rest find it.
    carry_out: Callable[[str, Environment, Path, Path], None] = lambda *_: None
    forget: Callable[[Collection[str], Path], None] = lambda *_: None  # in that `sandbox_home`


@dataclass(frozen=True)
class Move:
    """How an agent takes a conversation from one side of a sandbox to the other."""

    export: Sequence[str]  # prints it
    import_: Sequence[str]  # reads it from a file
    variables: Environment  # for both
    cleaned: Callable[[str], str]  # what was printed is untrusted; raises one of MALFORMED


@dataclass(frozen=True)
class AgentProtocol:
    name: str
    label: str
    adapter: Callable[[Launch], Adapter]
    sign_in_command: Callable[[Launch], list[str]]
    # What to add to that command when the browser cannot reach the host's own loopback.
    sign_in_with_code: tuple[str, ...] = ()
    # The program of a profile that names none; with no usual one, a profile must.
    usual_program: str = ""
    packaged_program: Callable[[], str | None] = lambda: None
    how_to_install: str = ""
    oldest_version: tuple[int, ...] = ()  # that has all the flags and behaviour that Orca needs
    how_to_upgrade: str = ""
    home_variable: str = ""  # names the folder with its settings and conversations
    # Without this, an agent counts as signed in if it completes a handshake.
    is_signed_in: Callable[[Launch], bool] | None = None
    # Takes a conversation id and a message id: is that message in the agent's own transcript?
    has_message: Callable[[str, str, Environment], bool] = lambda *_: False
    history: History | None = None
    # Takes what the agent printed as it exited, which may speak of flags that the user never saw.
    explain_exit: Callable[[str], str] = lambda printed: printed
    # Runs before each start, off the event loop, to mend what a killed agent has left.
    prepare: Callable[[Launch], None] = lambda launch: None
    # Runs before each start in a sandbox, off the event loop, and may prepare its files.
    sandbox_needs: Callable[[Launch], SandboxNeeds] = lambda launch: SandboxNeeds()
    # With no `history`: how `launch.resume` enters or leaves a sandbox through that file.
    move: Callable[[Launch, Path], Move | None] = lambda *_: None
    # The first start sets up the agent's home, and a second one at that time can fail.
    first_start_alone: bool = False
