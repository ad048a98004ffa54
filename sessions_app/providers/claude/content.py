"""What the model says and does: text, reasoning and tool calls."""

import itertools
from dataclasses import dataclass
from pathlib import Path

from sessions_app.providers.claude.commands import as_markdown
from sessions_app.providers.claude.requests import PLAN_TOOL, QUESTION_TOOL
from sessions_app.providers.claude.tools import describe_call, describe_result
from sessions_app.providers.contract import Json, Output
from sessions_app.providers.events import TextDelta, TextFinished, TextKind, ToolStarted

# By block type, which is also the name of the field that holds the text.
TEXT_KINDS: dict[str, TextKind] = {"text": "assistant", "thinking": "reasoning"}


@dataclass
class _Stream:
    key: str
    blank_start: str | None = ""  # held back until the block proves not to be empty


class Content:
    """Claude streams one block at a time, and repeats it whole before it begins the next."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._keys = (f"text-{number}" for number in itertools.count(1))
        self._streams: dict[str, _Stream] = {}  # by block type
        self._running_tools: dict[str, str] = {}  # names by key

    def streamed(self, event: Json) -> list[Output]:
        match event:
            case {"type": "content_block_start", "content_block": {"type": block_type}}:
                self._streams[block_type] = _Stream(next(self._keys))
            case {"type": "content_block_delta", "delta": delta}:
                block_type = delta["type"].removesuffix("_delta")
                if block_type in TEXT_KINDS:
                    return self._delta(block_type, delta[block_type])
        return []

    def said(self, blocks: list[Json], parent: str) -> list[Output]:
        events: list[Output] = []
        for block in blocks:
            if block["type"] in TEXT_KINDS:
                events += self._finish(block["type"], block[block["type"]], parent)
            # A question or a plan is shown as a request, not as a call as well.
            elif block["type"] == "tool_use" and block["name"] not in (QUESTION_TOOL, PLAN_TOOL):
                call = describe_call(block["name"], block["input"], self._folder)
                self._running_tools[block["id"]] = block["name"]
                events.append(ToolStarted(block["id"], call, parent))
        return events

    def printed(self, blocks: list[Json]) -> list[Output]:
        """By one of Claude's own commands."""
        text = as_markdown("\n".join(block["text"] for block in blocks))
        return [TextFinished(next(self._keys), "assistant", text)] if text else []

    def tools_answered(self, blocks: list[Json], details: object) -> list[Output]:
        return [
            describe_result(self._running_tools.pop(block["tool_use_id"]), block, details)
            for block in blocks
            if block["type"] == "tool_result" and block["tool_use_id"] in self._running_tools
        ]

    def abandon_streams(self) -> None:
        """Keep a later text from replacing one that was cut short."""
        self._streams.clear()

    def _delta(self, block_type: str, text: str) -> list[Output]:
        stream = self._streams[block_type]
        if stream.blank_start is not None:
            if not text.strip():
                stream.blank_start += text
                return []
            text, stream.blank_start = stream.blank_start + text, None
        return [TextDelta(stream.key, TEXT_KINDS[block_type], text)] if text else []

    def _finish(self, block_type: str, text: str, parent: str) -> list[Output]:
        # A subagent's text is never streamed, and may arrive in the middle of the main agent's.
        stream = None if parent else self._streams.pop(block_type, None)
        if not text.strip():
            return []
        key = stream.key if stream else next(self._keys)
        return [TextFinished(key, TEXT_KINDS[block_type], text, parent)]
