"""What Codex and its subagents say and do, and what of it is still running."""

import itertools
from pathlib import Path

from orca_web.platform.english import _
from sessions_app.providers.approvals import Asked
from sessions_app.providers.codex import tools
from sessions_app.providers.contract import Json, Output
from sessions_app.providers.events import (
    Notice,
    TextDelta,
    TextFinished,
    TextKind,
    ToolCall,
    ToolFinished,
    ToolStarted,
)
from sessions_app.providers.rpc import text

DELTAS: dict[str, TextKind] = {
    "item/agentMessage/delta": "assistant",
    "item/reasoning/summaryTextDelta": "reasoning",
    "item/reasoning/textDelta": "reasoning",
}


class Content:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._numbers = itertools.count(1)
        # Keys of our own, since a gateway may give every reply the same item id.
        self._texts: dict[str, str] = {}
        self._calls: dict[str, Json] = {}  # those that have not finished
        self._spawners: dict[str, str] = {}  # the call that began each subagent, by its thread

    @property
    def commands(self) -> set[str]:
        return {key for key, item in self._calls.items() if item["type"] == "commandExecution"}

    @property
    def subagent_threads(self) -> set[str]:
        return set(self._spawners)

    def streamed(self, method: str, params: Json) -> list[Output]:
        item_id = params["itemId"]
        if method == "item/reasoning/summaryPartAdded":
            begun = self._texts.get(item_id)
            return [TextDelta(begun, "reasoning", "\n\n")] if begun else []
        delta = text(params["delta"])
        if item_id not in self._texts and not delta.strip():
            return []
        return [TextDelta(self._text_key(item_id), DELTAS[method], delta)]

    def started(self, item: Json, thread: str) -> list[Output]:
        if item["type"] == "contextCompaction":
            return [Notice(item["id"], _("Compacting the conversation…"))]
        call = tools.describe_call(item, self._folder)
        if call is None:
            return []
        self._calls[item["id"]] = item
        return [ToolStarted(text(item["id"]), call, self._spawners.get(thread, ""))]

    def completed(self, item: Json, thread: str) -> list[Output]:
        match item["type"]:
            case "agentMessage":
                return self._said(item, "assistant", [item["text"], *_questions(item)], thread)
            case "reasoning":
                return self._said(item, "reasoning", item["summary"] or item["content"], thread)
            case "hookPrompt":
                words = " ".join(fragment["text"] for fragment in item["fragments"])
                return [Notice(item["id"], _("A hook told Codex: %(words)s") % {"words": words})]
            case "contextCompaction":
                return [Notice(item["id"], _("Compacted the conversation."))]
        if item["type"] == "commandExecution" and item["id"] not in self._calls:
            return []  # Stop has ended it
        for spawned in item.get("receiverThreadIds") or filter(None, [item.get("agentThreadId")]):
            self._spawners.setdefault(spawned, item["id"])
        # A command keeps the description under which it was approved.
        described = [] if item["id"] in self.commands else self.started(item, thread)
        return (
            [*described, tools.describe_result(item)] if self._calls.pop(item["id"], None) else []
        )

    def edit(self, item_id: str) -> Asked:
        """The request to allow a patch only names it."""
        item = self._calls[item_id]
        call = tools.describe_call(item, self._folder) or ToolCall("Edit", "edit", "")
        return Asked(call, tools.touched_paths(item))

    def plan_updated(self, plan: list[Json]) -> list[Output]:
        key = f"todo-{next(self._numbers)}"
        return [ToolStarted(key, ToolCall.for_todos(tools.todos(plan))), ToolFinished(key, "")]

    def end_turn(self) -> None:
        """Only a command can outlive its turn."""
        self._texts.clear()
        self._calls = {key: self._calls[key] for key in self.commands}

    def forget(self, commands: set[str]) -> None:
        self._calls = {key: item for key, item in self._calls.items() if key not in commands}

    def _text_key(self, item_id: str) -> str:
        return self._texts.setdefault(item_id, f"text-{next(self._numbers)}")

    def _said(self, item: Json, kind: TextKind, parts: list[str], thread: str) -> list[Output]:
        whole, streamed = "\n\n".join(filter(None, parts)), item["id"] in self._texts
        key = self._text_key(item["id"])
        del self._texts[item["id"]]
        if not (streamed or whole.strip()):
            return []
        return [TextFinished(key, kind, whole, self._spawners.get(thread, ""))]


def _questions(message: Json) -> list[str]:
    """Those that do not hold up the turn: the user answers them with a message."""
    return [
        "\n- ".join([question["title"], *(question.get("options") or ())])
        for question in message.get("questions") or ()
        if question["title"] not in message["text"]
    ]
