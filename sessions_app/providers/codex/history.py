"""Codex's own transcripts, which it calls rollouts: a file of JSON lines for each thread."""

import shlex
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from sessions_app.providers import files
from sessions_app.providers.codex import tools
from sessions_app.providers.codex.carrying import carry_out, forget
from sessions_app.providers.codex.home import about, rollouts
from sessions_app.providers.contract import (
    MALFORMED,
    Environment,
    History,
    Json,
    Launch,
    NoSuchPrompt,
    Prompt,
    Recorded,
    SavedConversation,
)
from sessions_app.providers.events import Event, TextFinished, ToolStarted
from sessions_app.providers.rpc import text


def has_message(thread_id: str, message_id: str, environment: Environment) -> bool:
    found = rollouts(environment, thread_id)
    return files.any_entry(found, message_id, lambda entry: _records(entry, message_id))


def find(environment: Environment, wanted: Callable[[str], bool]) -> Iterator[SavedConversation]:
    for changed_at, rollout in files.latest_first(rollouts(environment)):
        match about(rollout):
            # A subagent's source is an object.
            case {"id": str(thread), "cwd": str(folder), "source": str()} if wanted(folder):
                said = (each.what for each in _read(rollout, Path(folder)))
                if prompt := next((what for what in said if isinstance(what, Prompt)), None):
                    yield SavedConversation(thread, folder, prompt.text, changed_at)


def read(thread_id: str, environment: Environment, folder: Path) -> Iterator[Recorded]:
    return _read(files.latest(rollouts(environment, thread_id)), folder)


def fork(launch: Launch, before: str, open_thread: Callable[[Launch], str]) -> str:
    rollout = files.latest(rollouts(launch.environment, launch.resume))
    return open_thread(replace(launch, fork_before=before and _turn_of(rollout, before)))


def exists(thread_id: str, environment: Environment) -> bool:
    return bool(rollouts(environment, thread_id))


HISTORY = History(find, read, fork, "resume", exists, carry_out=carry_out, forget=forget)


def _records(entry: object, message_id: str) -> bool:
    match entry:
        case {"payload": {"item": {"client_id": found}} | {"client_id": found}}:
            return bool(found == message_id)
    return False


def _turn_of(rollout: Path, ref: str) -> str:
    """A prompt is known by our id for it, or, if it was imported, by its turn's."""
    turn = ""
    for entry in files.entries(rollout, '"event_msg"'):
        with suppress(*MALFORMED):
            turn = text(entry["payload"].get("turn_id")) or turn
        if turn and (turn == ref or _records(entry, ref)):
            return turn
    raise NoSuchPrompt


def _read(rollout: Path, folder: Path) -> Iterator[Recorded]:
    in_items, turn = about(rollout).get("history_mode") == "paginated", ""
    prompted = set()
    for number, entry in enumerate(files.entries(rollout, '"event_msg"')):
        with suppress(*MALFORMED):
            event = entry["payload"]
            turn = text(event.get("turn_id")) or turn
            completed = event["item"] if event["type"] == "item_completed" else {}
            item = completed if in_items else _item_of_older(event)
            for what in _translate(item, f"item-{number}", folder):
                # Only the prompt that began a turn is a place to go back to.
                if isinstance(what, Prompt) and turn not in prompted:
                    prompted.add(turn)
                    what = Prompt(turn, what.text)
                yield Recorded(str(entry.get("timestamp", "")), what)


def _item_of_older(event: Json) -> Json:
    """Older versions record each kind of text as an event of its own."""
    match event:
        case {"type": "user_message", "message": str(words)}:
            return {"type": "UserMessage", "content": [{"text": words}]}
        case {"type": "agent_message", "message": str(words)}:
            return {"type": "AgentMessage", "content": [{"text": words}]}
        case {"type": "agent_reasoning", "text": str(words)}:
            return {"type": "Reasoning", "summary_text": [words]}
    return {}


def _translate(item: Json, key: str, folder: Path) -> list[Prompt | Event]:
    match item:
        case {"type": "UserMessage", "content": list(parts)}:
            return [Prompt("", "\n\n".join(part.get("text", "[image]") for part in parts))]
        case {"type": "AgentMessage", "content": list(parts)}:
            return [TextFinished(key, "assistant", "".join(part["text"] for part in parts))]
        case {"type": "Reasoning", "summary_text": [_, *_] as parts}:
            return [TextFinished(key, "reasoning", "\n\n".join(parts))]
        case {"type": "Plan", "text": str(plan)}:
            return [TextFinished(key, "assistant", plan)]
    live = _as_live(item) | {"id": key, "status": item.get("status")}
    call = tools.describe_call(live, folder)
    return [ToolStarted(key, call), tools.describe_result(live)] if call else []


def _as_live(item: Json) -> Json:
    """A call as the app server would have reported it."""
    match item:
        case {"type": "CommandExecution"}:
            return {
                "type": "commandExecution",
                "command": shlex.join(item["command"]),
                "aggregatedOutput": item.get("aggregated_output"),
                "exitCode": item.get("exit_code"),
            }
        case {"type": "FileChange"}:
            changes = [
                {"path": path, "kind": how, "diff": how.get("unified_diff", how.get("content"))}
                for path, how in item["changes"].items()
            ]
            return {"type": "fileChange", "changes": changes}
        case {"type": "McpToolCall" | "WebSearch" as kind}:
            return item | {"type": kind[0].lower() + kind[1:]}
    return {"type": ""}
