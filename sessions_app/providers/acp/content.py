"""What the agent says and does. A text ends only where something else begins."""

import itertools
from dataclasses import dataclass, field, replace
from pathlib import Path

from sessions_app.providers.acp import tools
from sessions_app.providers.contract import Json, Output
from sessions_app.providers.events import (
    TextDelta,
    TextFinished,
    TextKind,
    ToolCall,
    ToolFinished,
    ToolStarted,
)
from sessions_app.providers.rpc import text


@dataclass
class _Text:
    key: str
    kind: TextKind
    message_id: str | None
    chunks: list[str] = field(default_factory=list)
    shown: bool = False  # held back until it proves not to be blank


@dataclass
class Call:
    known: Json
    shown: ToolCall | None = None
    asked: bool = False  # the agent asked for permission
    begun: bool = False  # it has been in progress, whatever its status is now


class Content:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._numbers = itertools.count(1)
        self._text: _Text | None = None
        self._calls: dict[str, Call] = {}  # those that have not finished
        self._keys: dict[str, str] = {}  # ours, since an agent may use an id again

    def streamed(self, kind: TextKind, update: Json) -> list[Output]:
        chunk = _words(update["content"])
        if not chunk:
            return []
        outputs: list[Output] = []
        message_id = update.get("messageId")
        if not self._text or (self._text.kind, self._text.message_id) != (kind, message_id):
            outputs = self.finish_text()
            self._text = _Text(self._new_key(), kind, message_id)
        current = self._text
        current.chunks.append(chunk)
        if current.shown:
            return [TextDelta(current.key, kind, chunk)]
        if chunk.strip():
            current.shown = True
            outputs.append(TextDelta(current.key, kind, "".join(current.chunks)))
        return outputs

    def text_so_far(self) -> list[Output]:
        current = self._text
        if not (current and current.shown):
            return []
        return [TextFinished(current.key, current.kind, "".join(current.chunks))]

    def finish_text(self) -> list[Output]:
        outputs, self._text = self.text_so_far(), None
        return outputs

    def plan_updated(self, entries: list[object]) -> list[Output]:
        key, call = self._new_key(), ToolCall.for_todos(tools.todos(entries))
        return [*self.finish_text(), ToolStarted(key, call), ToolFinished(key, "")]

    def merge(self, update: Json) -> tuple[str, Call]:
        """A call begins nearly empty. Its updates, and its request for permission, fill it in."""
        theirs = text(update["toolCallId"])
        if self._keys.get(theirs) not in self._calls:
            self._keys[theirs] = self._new_key()
            self._calls[self._keys[theirs]] = Call({"firstTitle": text(update.get("title"))})
        call = self._calls[self._keys[theirs]]
        call.known |= {name: value for name, value in update.items() if value}
        call.begun |= update.get("status") == "in_progress"
        return self._keys[theirs], call

    def is_over(self, update: Json, in_turn: bool) -> bool:
        """Whether this is a late word on a call that has finished, or whose turn has."""
        key = self._keys.get(update["toolCallId"])
        return key not in self._calls and (key is not None or not in_turn)

    def show(self, key: str, call: Call) -> list[Output]:
        before, now = call.shown, tools.describe_call(call.known, self._folder)
        finished = call.known.get("status") in ("completed", "failed")
        if finished and before and before.diff:  # the last update may have only a fragment, or none
            now = replace(now, diff=before.diff, arguments={})
        elif finished and before and before.subject and not now.diff:
            now = before
        call.shown = now
        outputs = [] if before else self.finish_text()
        if now != before:
            outputs.append(ToolStarted(key, now))
        if finished:
            del self._calls[key]
            outputs.append(tools.describe_result(key, call.known))
        return outputs

    def end_turn(self) -> list[Output]:
        self._calls.clear()
        return self.finish_text()

    def _new_key(self) -> str:
        return f"item-{next(self._numbers)}"


def _words(block: Json) -> str:
    match block:
        case {"type": "text"}:
            return text(block["text"])
        case {"uri": str(uri)} | {"resource": {"uri": str(uri)}}:
            return uri
    return f"[{block['type']}]"
