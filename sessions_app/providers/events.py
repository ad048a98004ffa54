"""What an agent can tell us, in the one language that every adapter translates into."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from sessions_app.rules.approvals import Rule

PermissionMode = Literal["ask", "edits", "plan", "full"]
ChatMode = Literal["sandbox", PermissionMode]  # an agent in a sandbox has full access there
OptionName = Literal["model", "permission_mode", "effort"]
Decision = Literal["allow", "allow_always", "deny"]
TextKind = Literal["assistant", "reasoning"]
ToolKind = Literal["read", "search", "edit", "command", "fetch", "agent", "todo", "orca", "other"]


@dataclass(frozen=True)
class Failure:
    """Why an agent could not start or finish a turn, in its own words."""

    code: Literal["signed_out", "conversation_missing", "rate_limited", "provider_error"]
    message: str
    resets_at: int | None = None  # of a usage limit, as a Unix time


@dataclass(frozen=True)
class Model:
    value: str
    label: str
    efforts: tuple[str, ...] = ()


@dataclass(frozen=True)
class Command:
    """One of the agent's slash commands, named without the slash."""

    name: str
    description: str


@dataclass(frozen=True)
class Todo:
    text: str
    state: Literal["pending", "in_progress", "completed"]

    @classmethod
    def of(cls, text: str, state: Any) -> Self:
        return cls(text, state if state in ("in_progress", "completed") else "pending")


@dataclass(frozen=True)
class Image:
    media_type: str
    content: bytes

    @classmethod
    def decoded(cls, media_type: str, encoded: str) -> Self:
        return cls(media_type, base64.b64decode(encoded))

    @property
    def encoded(self) -> str:
        return base64.b64encode(self.content).decode()


@dataclass(frozen=True)
class ToolCall:
    """A call as a person reads it: `subject` is the path, command line, pattern or URL."""

    name: str
    kind: ToolKind
    subject: str
    description: str = ""
    diff: str = ""  # unified hunks; with several files, each begins with a line "diff NAME"
    arguments: dict[str, Any] = field(default_factory=dict)  # those the fields above leave out
    todos: tuple[Todo, ...] = ()  # the whole list, as this call leaves it

    @classmethod
    def for_todos(cls, todos: Sequence[Todo], name: str = "To do") -> Self:
        current = next((todo.text for todo in todos if todo.state == "in_progress"), "")
        return cls(name, "todo", current, todos=tuple(todos))


@dataclass(frozen=True)
class Choice:
    label: str
    description: str = ""
    preview: str = ""  # what choosing it would look like, shown as preformatted text


@dataclass(frozen=True)
class Question:
    text: str
    choices: tuple[Choice, ...]
    multiple: bool = False
    secret: bool = False  # the answer is masked, and kept only until the agent has it


@dataclass(frozen=True)
class Usage:
    input_tokens: int  # cached ones included
    output_tokens: int
    conversation_cost_usd: float | None = None  # of the whole conversation so far
    cost_usd: float | None = None  # of the turn, from an agent that prices each call


@dataclass(frozen=True)
class Ready:
    """The agent can take a message. Repeated whenever what it offers changes."""

    models: tuple[Model, ...] = ()
    commands: tuple[Command, ...] = ()
    can_steer: bool = False
    takes_images: bool = True
    payer: str = ""  # a few words, such as "API key" or the name of a subscription


@dataclass(frozen=True)
class StartRefused:
    failure: Failure


@dataclass(frozen=True)
class ConversationKnown:
    """The id that resumes this conversation. Repeated whenever the agent states it."""

    conversation_id: str


@dataclass(frozen=True)
class ConversationCleared:
    """The agent forgot the conversation on purpose, and will state a new id."""


@dataclass(frozen=True)
class OptionReported:
    """The value that the agent is really using."""

    name: OptionName
    value: str


@dataclass(frozen=True)
class OptionAnswered:
    """The reply to one `set_option`; `refusal` is empty if the value was taken."""

    name: OptionName
    value: str
    refusal: str = ""


@dataclass(frozen=True)
class OptionChosen:
    """The user changed an option through an answer, as by approving a plan."""

    name: OptionName
    value: str


@dataclass(frozen=True)
class Acknowledged:
    message_id: str


@dataclass(frozen=True)
class NotTaken:
    """In place of `Acknowledged`: the agent refused the message, or its turn ended without it."""

    message_id: str
    refusal: str = ""


@dataclass(frozen=True)
class TurnStarted:
    pass


@dataclass(frozen=True)
class TurnEnded:
    """May come without a `TurnStarted`, for a message that was cancelled before it ran."""

    outcome: Literal["completed", "stopped", "failed"]
    failure: Failure | None = None
    usage: Usage | None = None
    cut_short: bool = False  # by the model's output limit


@dataclass(frozen=True)
class TextDelta:
    key: str  # names one item for the life of the process
    kind: TextKind
    text: str


@dataclass(frozen=True)
class TextFinished:
    """The whole text, which replaces whatever was streamed under the same key."""

    key: str
    kind: TextKind
    text: str
    parent: str = ""  # the key of the tool call that runs this subagent


@dataclass(frozen=True)
class ToolStarted:
    key: str
    call: ToolCall
    parent: str = ""


@dataclass(frozen=True)
class ToolPrinted:
    """More of what a running command prints. `ToolFinished` has the whole."""

    key: str
    text: str


@dataclass(frozen=True)
class ToolFinished:
    key: str
    output: str
    failed: bool = False
    exit_code: int | None = None
    diff: str = ""  # what really changed, where the agent reports it
    images: tuple[Image, ...] = ()


@dataclass(frozen=True)
class RequestOpened:
    """The agent waits for the user: to allow `call`, answer `questions` or approve `plan`."""

    key: str
    kind: Literal["approval", "question", "plan"]
    call: ToolCall | None = None
    questions: tuple[Question, ...] = ()
    plan: str = ""
    always: str = ""  # all that `allow_always` would grant, one to a line; empty if not offered
    rule: Rule | None = None  # that would allow this, if its repository remembered it
    tool_key: str = ""  # the started call that this is about, if there is one
    reason: str = ""  # why the agent asks, in its own words
    risky: bool = False  # no shortcut allows it
    note_with_allow: bool = False  # a note reaches the model before it goes on, even if allowed


@dataclass(frozen=True)
class RequestWithdrawn:
    key: str


@dataclass(frozen=True)
class Notice:
    """News that is no part of the answer. A later notice with the same key replaces it."""

    key: str
    text: str
    warning: bool = False


@dataclass(frozen=True)
class BackgroundTasks:
    """How many commands and subagents are running apart from any turn."""

    count: int


@dataclass(frozen=True)
class UsedSoFar:
    """By the latest turn and its subagents, which may outlast it. A budget can then end them."""

    usage: Usage


@dataclass(frozen=True)
class CostResumed:
    """The total that the agent counts on from. After a kill, a fork or an import it is not ours."""

    usd: float
    margin: float  # by which it may have been rounded


@dataclass(frozen=True)
class ContextUsed:
    tokens: int
    capacity: int


Event = (
    Ready
    | StartRefused
    | ConversationKnown
    | ConversationCleared
    | OptionReported
    | OptionAnswered
    | OptionChosen
    | Acknowledged
    | NotTaken
    | TurnStarted
    | TurnEnded
    | TextDelta
    | TextFinished
    | ToolStarted
    | ToolPrinted
    | ToolFinished
    | RequestOpened
    | RequestWithdrawn
    | Notice
    | BackgroundTasks
    | UsedSoFar
    | CostResumed
    | ContextUsed
)
