"""Codex's items for commands, patches and other tools, as a person reads them."""

import json
import shlex
from pathlib import Path

from sessions_app.providers import hunks
from sessions_app.providers.contract import Json
from sessions_app.providers.events import Image, Todo, ToolCall, ToolFinished
from sessions_app.providers.paths import shown_path
from sessions_app.providers.rpc import text

SHELLS = ("sh", "bash", "zsh")


def describe_call(item: Json, folder: Path) -> ToolCall | None:
    """None for an item that is no call."""
    match item["type"]:
        case "commandExecution":
            return _as_read(item, folder) or describe_command(item, folder)
        case "fileChange":
            diffs = {_changed_file(change, folder): _diff(change) for change in item["changes"]}
            return ToolCall("Edit", "edit", ", ".join(diffs), diff=hunks.of_files(diffs))
        case "mcpToolCall" | "dynamicToolCall":
            name = " ".join(filter(None, [item.get("server"), item["tool"]]))
            given = item.get("arguments")
            return ToolCall(name, "other", "", arguments=given if isinstance(given, dict) else {})
        case "webSearch":
            return ToolCall("Search the web", "fetch", text(item.get("query")))
        case "imageView":
            return ToolCall("Read", "read", shown_path(item["path"], folder))
        case "sleep":
            return ToolCall("Wait", "other", f"{item['durationMs'] / 1000:g} s")
        case "imageGeneration":
            return ToolCall("Make an image", "other", text(item.get("revisedPrompt")))
        case "collabAgentToolCall" if item["tool"] == "spawnAgent":
            return ToolCall("Agent", "agent", text(item.get("prompt")))
        case "collabAgentToolCall":
            return ToolCall(text(item["tool"]), "other", text(item.get("prompt")))
        case "subAgentActivity" if item["kind"] == "started":
            return ToolCall("Agent", "agent", text(item["agentPath"]))
    return None


def describe_command(asked: Json, folder: Path) -> ToolCall:
    """From an item or an approval. All that widens what the command can do is in `arguments`."""
    place = shown_path(asked.get("cwd") or str(folder), folder)
    arguments = {
        "folder": place != "." and place,
        "permissions": asked.get("additionalPermissions"),
        "network": asked.get("networkApprovalContext"),
    }
    return ToolCall(
        "Shell",
        "command",
        _without_shell(text(asked.get("command"))),
        text(asked.get("reason")),
        arguments={name: value for name, value in arguments.items() if value},
    )


def describe_result(item: Json) -> ToolFinished:
    failed = item.get("status") in ("failed", "declined", "interrupted")
    match item:
        case {"type": "commandExecution"}:
            exit_code = int(item.get("exitCode") or 0) or None
            return ToolFinished(item["id"], text(item.get("aggregatedOutput")), failed, exit_code)
        case {"error": {"message": str(words)}}:
            return ToolFinished(item["id"], words, failed=True)
        case {"result": {"content": list(parts)}}:
            images = [
                Image.decoded(p["mimeType"], p["data"]) for p in parts if p["type"] == "image"
            ]
            texts = [p.get("text") or json.dumps(p) for p in parts if p["type"] != "image"]
            return ToolFinished(item["id"], "\n".join(texts), failed, images=tuple(images))
    return ToolFinished(item["id"], "", failed)


def touched_paths(item: Json) -> list[str]:
    pairs = ((c["path"], c["kind"].get("move_path")) for c in item.get("changes", ()))
    return [text(path) for pair in pairs for path in pair if path]


def todos(plan: list[Json]) -> list[Todo]:
    return [
        Todo.of(text(step["step"]), step["status"].replace("inProgress", "in_progress"))
        for step in plan
    ]


def _as_read(item: Json, folder: Path) -> ToolCall | None:
    """Codex reads and searches through the shell, and says when that is all a command does."""
    command = {"command": _without_shell(text(item["command"]))}
    match item.get("commandActions"):
        case [{"type": "read", "path": str(path)}]:
            return ToolCall("Read", "read", shown_path(path, folder), arguments=command)
        case [{"type": "search" | "listFiles"}]:
            return ToolCall("Search", "search", command["command"])
    return None


def _without_shell(command: str) -> str:
    try:
        words = shlex.split(command)
    except ValueError:
        return command
    match words:
        case [shell, "-c" | "-lc", script] if _is_system_shell(Path(shell)):
            return script
    return command


def _is_system_shell(program: Path) -> bool:
    # Any other program of that name is part of what the user is asked to allow.
    return program.name in SHELLS and str(program.parent) in ("/bin", "/usr/bin")


def _changed_file(change: Json, folder: Path) -> str:
    return " → ".join(shown_path(path, folder) for path in touched_paths({"changes": [change]}))


def _diff(change: Json) -> str:
    """For a file that is added or deleted, Codex gives the content in place of a diff."""
    given = text(change["diff"])
    match change["kind"]["type"]:
        case "add":
            return hunks.between("", given)
        case "delete":
            return hunks.between(given, "")
    return given.partition("\n\nMoved to: ")[0]
