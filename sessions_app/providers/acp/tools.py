"""A tool call as a person reads it, from all that the agent has said of it so far."""

from pathlib import Path

from sessions_app.providers import hunks
from sessions_app.providers.contract import Json
from sessions_app.providers.events import Image, Todo, ToolCall, ToolFinished, ToolKind
from sessions_app.providers.our_tools import is_titled_as_ours
from sessions_app.providers.paths import shown_path
from sessions_app.providers.rpc import text

# Each kind's name, our kind for it, and the arguments that may name what it works on.
KINDS: dict[str, tuple[str, ToolKind, tuple[str, ...]]] = {
    "read": ("Read", "read", ()),
    "edit": ("Edit", "edit", ()),
    "delete": ("Delete", "edit", ()),
    "move": ("Move", "edit", ()),
    "search": ("Search", "search", ("pattern", "query")),
    "execute": ("Shell", "command", ("command",)),
    "fetch": ("Fetch", "fetch", ("url", "query")),
}


def describe_call(known: Json, folder: Path) -> ToolCall:
    given = dict(known["rawInput"]) if isinstance(known.get("rawInput"), dict) else {}
    title = text(known.get("title"))

    def take(*names: str) -> str:
        # The model writes the arguments, so any of them may be missing or of the wrong type.
        name = next((name for name in names if isinstance(given.get(name), str)), None)
        return given.pop(name) if name else ""

    # Qwen Code calls a server's tool a read if the server says that it changes nothing.
    if known.get("kind") == "read" and is_titled_as_ours(title):
        return ToolCall(title, "other", "", arguments=given)
    description = take("description")
    if known.get("kind") not in KINDS:
        if given.keys() == {"todos"} and isinstance(given["todos"], list):
            return ToolCall.for_todos(todos(given["todos"]))
        if take("subagent_type"):
            return ToolCall("Agent", "agent", description or title, arguments=given)
        name = text(known.get("name")) or known["firstTitle"] or "Tool"
        return ToolCall(name, "other", title if title != name else "", description, arguments=given)
    name, kind, subject_arguments = KINDS[known["kind"]]
    if kind in ("read", "edit"):
        subject = ", ".join(shown_path(path, folder) for path in touched_paths(known))
        diff = _diff(known, folder)
        arguments = given if kind == "edit" and not diff else {}
        return ToolCall(name, kind, subject or title, description, diff, arguments)
    subject = take(*subject_arguments) or title
    arguments = {key: value for key, value in given.items() if value != str(folder)}
    return ToolCall(name, kind, subject, description, arguments=arguments)


def describe_result(key: str, known: Json) -> ToolFinished:
    blocks = [part["content"] for part in _parts(known, "content")]
    output = "\n".join(block["text"] for block in blocks if block["type"] == "text")
    images = [Image.decoded(b["mimeType"], b["data"]) for b in blocks if b["type"] == "image"]
    exit_code = None
    match known.get("rawOutput"):  # the protocol has no field for it
        case {"exitCode": int(code), "output": str(printed)}:
            exit_code, output = code or None, printed
        case {"exitCode": int(code)} | {"metadata": {"exit": int(code)}}:
            exit_code = code or None
    failed = known["status"] == "failed" or exit_code is not None
    return ToolFinished(key, output, failed, exit_code, images=tuple(images))


def touched_paths(known: Json) -> list[str]:
    places = [*(known.get("locations") or ()), *_parts(known, "diff")]
    return list(dict.fromkeys(text(place["path"]) for place in places))


def todos(entries: list[object]) -> list[Todo]:
    return [
        Todo.of(str(entry.get("content")), entry.get("status"))
        for entry in entries
        if isinstance(entry, dict) and entry.get("status") != "cancelled"
    ]


def _parts(known: Json, kind: str) -> list[Json]:
    return [part for part in known.get("content") or () if part["type"] == kind]


def _diff(known: Json, folder: Path) -> str:
    return hunks.of_files(
        {
            shown_path(p["path"], folder): hunks.between(text(p.get("oldText")), text(p["newText"]))
            for p in _parts(known, "diff")
        }
    )
