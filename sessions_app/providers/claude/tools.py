"""Claude's tool calls and their results, as a person reads them."""

import re
from pathlib import Path

from sessions_app.providers import hunks
from sessions_app.providers.contract import Json
from sessions_app.providers.events import Image, Todo, ToolCall, ToolFinished, ToolKind
from sessions_app.providers.paths import shown_path

# Each tool's kind, and the argument that names what it works on.
TOOLS: dict[str, tuple[ToolKind, str]] = {
    "Read": ("read", "file_path"),
    "Glob": ("search", "pattern"),
    "Grep": ("search", "pattern"),
    "Edit": ("edit", "file_path"),
    "Write": ("edit", "file_path"),
    "NotebookEdit": ("edit", "notebook_path"),
    "Bash": ("command", "command"),
    "PowerShell": ("command", "command"),
    "Monitor": ("command", "command"),
    "WebFetch": ("fetch", "url"),
    "WebSearch": ("fetch", "query"),
    "Agent": ("agent", "description"),
    "Task": ("agent", "description"),
    "TaskCreate": ("todo", "subject"),
    "TaskUpdate": ("todo", "taskId"),
    "TaskGet": ("todo", "taskId"),
    "TaskList": ("todo", ""),
    "TodoWrite": ("todo", ""),
    "Skill": ("other", "skill"),
    "ToolSearch": ("other", "query"),
}
PATH_ARGUMENTS = ("file_path", "notebook_path", "path")
EXIT_CODE = re.compile(r"Exit code (\d{1,3})(?:\n|$)")


def describe_call(name: str, given: Json, folder: Path) -> ToolCall:
    kind, subject_argument = TOOLS.get(name, ("other", ""))
    arguments = dict(given)
    for argument in PATH_ARGUMENTS:
        if isinstance(path := arguments.get(argument), str):
            arguments[argument] = shown_path(path, folder)

    def take(argument: str) -> str:
        # The model writes the arguments, so any of them may be missing or of the wrong type.
        return str(arguments.pop(argument)) if isinstance(arguments.get(argument), str) else ""

    subject, description, diff = take(subject_argument), take("description"), ""
    if name == "Edit":
        diff = hunks.between(take("old_string"), take("new_string"))
        if arguments.get("replace_all") is False:  # Claude fills this default in
            del arguments["replace_all"]
    elif name == "Write":
        diff = hunks.between("", take("content"))
    elif name == "TodoWrite" and isinstance(given.get("todos"), list):
        return ToolCall.for_todos([todo for e in given["todos"] if (todo := _todo(e))], name)
    return ToolCall(name, kind, subject, description, diff, arguments)


def describe_result(name: str, block: Json, details: object) -> ToolFinished:
    """`block` is what the model is told; `details` is Claude's own record, in no fixed shape."""
    key, failed = block["tool_use_id"], bool(block.get("is_error"))
    content = block.get("content") or ""
    parts = [{"text": content}] if isinstance(content, str) else content
    texts = (part.get("text", f"[{part.get('type')}]") for part in parts if "source" not in part)
    output = "\n".join(texts)
    if failed:
        output = output.removeprefix("<tool_use_error>").removesuffix("</tool_use_error>")
        if name == "Bash" and (stated := EXIT_CODE.match(output)):
            return ToolFinished(key, output[stated.end() :], failed, int(stated[1]))
    match details:
        case {"status": "async_launched"}:  # the text is instructions meant for the model alone
            return ToolFinished(key, "Running in the background.")
        case {"structuredPatch": list(patch)}:
            diff = "".join(hunks.hunk(p["oldStart"], p["newStart"], p["lines"]) for p in patch)
            return ToolFinished(key, output, failed, diff=diff)
    return ToolFinished(key, output, failed, images=tuple(filter(None, map(image_of, parts))))


def _todo(entry: object) -> Todo | None:
    match entry:
        case {"content": str(text), "status": "pending" | "in_progress" | "completed" as state}:
            return Todo(text, state)
    return None


def image_of(part: Json) -> Image | None:
    match part:
        case {"type": "image", "source": {"media_type": str(media_type), "data": str(data)}}:
            return Image.decoded(media_type, data)
    return None
