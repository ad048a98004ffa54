"""The words in which a test tells a model what to say, whatever API carries them."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

INPUT_TOKENS, CACHED_TOKENS, OUTPUT_TOKENS = 100, 20, 7  # of every reply


class Pause:
    """Holds a stream where it stands until the test calls `release`, or the model is closed."""

    def __init__(self) -> None:
        self.reached = threading.Event()
        self.released = threading.Event()

    def release(self) -> None:
        self.released.set()


class Text:
    """Streams each chunk as one delta, `delay` seconds apart."""

    def __init__(self, *chunks: str | Pause, delay: float = 0) -> None:
        self.chunks = chunks
        self.delay = delay


class Thinking(Text):
    pass


class CutOff(Text):
    """The reply ends here, at the output limit."""


@dataclass(frozen=True)
class ToolUse:
    name: str
    arguments: dict[str, Any] | str  # a string for a tool that takes free text
    namespace: str = ""


@dataclass(frozen=True)
class HttpError:
    status: int
    message: str
    headers: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class ToolResult:
    text: str
    failed: bool


@dataclass(frozen=True)
class Request:
    model: str
    user_texts: list[str]  # all that the user said, without what the agent adds to it
    tool_results: list[ToolResult]  # those of this turn
    body: dict[str, Any]  # as it came over the wire

    @property
    def last_user_text(self) -> str:
        return self.user_texts[-1] if self.user_texts else ""


Block = Text | ToolUse
Reply = Block | Sequence[Block] | HttpError
Script = Callable[[Request], Reply]


def echo(request: Request) -> Reply:
    return Text("You said: ", request.last_user_text)


def usage_limit(resets_at: int) -> HttpError:
    """A subscription's, as both Anthropic and OpenAI tell of one."""
    of_claude = {"status": "rejected", "reset": resets_at, "representative-claim": "five_hour"}
    of_codex = {"used-percent": 100, "window-minutes": 300, "reset-at": resets_at}
    headers = {f"anthropic-ratelimit-unified-{name}": of_claude[name] for name in of_claude}
    headers |= {f"x-codex-primary-{name}": of_codex[name] for name in of_codex}
    return HttpError(429, "The limit is reached.", {name: str(headers[name]) for name in headers})


def steps(*replies: Reply) -> Script:
    """In every turn, give the first reply, then the next one after each tool result."""
    return lambda request: replies[min(len(request.tool_results), len(replies) - 1)]
