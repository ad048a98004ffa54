"""Calls as a rollout has them: as the model made them, and as the items that Codex made of them."""

import json
import re
import shlex
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from sessions_app.providers import hunks
from sessions_app.providers.codex import tools
from sessions_app.providers.contract import MALFORMED, Json
from sessions_app.providers.events import Image, ToolCall, ToolFinished
from sessions_app.providers.paths import shown_path
from sessions_app.providers.rpc import text

SCRIPT_TOOLS = ("exec", "wait")  # newer models call the other tools from JavaScript
# What Codex tells the model before a tool's output.
HEADING = re.compile(r"(?:Chunk ID|Exit code|Wall time|Script )(?:.*\n){1,6}?Output:\n?")
EXIT_CODE = re.compile(r"^(?:Exit code:|Process exited with code) (-?\d{1,9})$", re.MULTILINE)
FAILURE = re.compile(r"Script failed|apply_patch verification failed|\w+ (failed|rejected)\b")
PATCHED_FILE = re.compile(r"^\*\*\* (?:Add|Update|Delete) File: (.*)\n", re.MULTILINE)
DATA_URL = re.compile(r"data:([^;,]*);base64,")


def arguments_of(call: Json) -> Json:
    given = call.get("arguments") or call.get("action") or {}
    with suppress(ValueError):  # the model wrote them
        given = json.loads(given) if isinstance(given, str) else given
    return given if isinstance(given, dict) else {"arguments": given}


def describe_call(call: Json, folder: Path) -> ToolCall:
    name = text(call.get("name")) or call["type"].removesuffix("_call")
    given = {"input": call["input"]} if "input" in call else arguments_of(call)
    match name, given:
        case ("apply_patch", {"input": str(patch)}) | (_, {"command": ["apply_patch", str(patch)]}):
            return _patch(patch, folder)
        case (
            "exec_command" | "shell_command" | "shell" | "local_shell" | "container.exec",
            {"cmd": command} | {"command": command},
        ):
            line = command if isinstance(command, str) else _command_line(command)
            return tools.describe_command({"command": line, "cwd": given.get("workdir")}, folder)
        case "exec", {"input": str(script)}:
            return ToolCall("Script", "command", script)
        case "update_plan", {"plan": list(plan)}:
            return ToolCall.for_todos(tools.todos(plan))
        case "view_image", {"path": str(path)}:
            return ToolCall("Read", "read", shown_path(path, folder))
        case "web_search", _:
            return ToolCall("Search the web", "fetch", text(given.get("query") or given.get("url")))
        case "spawn_agent", _:
            return ToolCall("Agent", "agent", text(given.get("task_name") or given.get("message")))
    return ToolCall(f"{text(call.get('namespace'))} {name}".strip(), "other", "", arguments=given)


def describe_output(key: str, told: str | list[Json]) -> ToolFinished:
    parts = [{"text": told}] if isinstance(told, str) else told
    output, code = "".join(part.get("text", "") for part in parts), None
    failed = bool(FAILURE.match(output))
    if heading := HEADING.match(output):
        stated = EXIT_CODE.search(heading[0])
        output, code = output[heading.end() :], stated and int(stated[1])
    elif output.startswith('{"output":'):
        with suppress(*MALFORMED):
            wrapped = json.loads(output)
            output, code = text(wrapped["output"]), int(wrapped["metadata"]["exit_code"])
    return ToolFinished(key, output, failed or bool(code), code or None, images=images_in(parts))


def images_in(parts: list[Json]) -> tuple[Image, ...]:
    urls = (text(part.get("image_url")) for part in parts)
    return tuple(
        Image.decoded(found[1], url[found.end() :])
        for url in urls
        if (found := DATA_URL.match(url))
    )


def as_live(item: Json) -> Json:
    """An item as the app server would have reported it."""
    live = item | {"type": item["type"][0].lower() + item["type"][1:]}
    match item:
        case {"type": "CommandExecution"}:
            return live | {
                "command": _command_line(item["command"]),
                "cwd": _path(text(item.get("cwd"))),
                "aggregatedOutput": item.get("aggregated_output"),
                "exitCode": item.get("exit_code"),
            }
        case {"type": "FileChange"}:
            changes = [
                {"path": path, "kind": how, "diff": how.get("unified_diff", how.get("content"))}
                for path, how in item["changes"].items()
            ]
            return live | {"changes": changes}
        case {"type": "ImageView"}:
            return live | {"path": _path(item["path"])}
        case {"type": "McpToolCall" | "WebSearch"}:
            return live
    return {"type": ""}  # the model's own call says as much


def _path(place: str) -> str:
    return unquote(place.removeprefix("file://")) if place.startswith("file://") else place


def _command_line(words: list[str]) -> str:
    match words:
        case [shell, "-c" | "-lc", script] if shell in tools.SHELLS:
            return str(script)
    return shlex.join(words)


def _patch(patch: str, folder: Path) -> ToolCall:
    """A patch gives no line numbers."""

    def side(change: str, signs: tuple[str, str]) -> str:
        return "".join(f"{line[1:]}\n" for line in change.split("\n") if line.startswith(signs))

    _start, *named = PATCHED_FILE.split(patch)
    diffs = {
        shown_path(path, folder): "".join(
            hunks.between(side(change, (" ", "-")), side(change, (" ", "+")))
            for change in re.split(r"(?m)^@@.*", changes)
        )
        for path, changes in zip(named[::2], named[1::2], strict=True)
    }
    return ToolCall("Edit", "edit", ", ".join(diffs), diff=hunks.of_files(diffs))
