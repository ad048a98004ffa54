"""Moving one of OpenCode's conversations into a sandbox or out of it, by export and import."""

import json
import re
from pathlib import Path

from orca_web.platform.english import _
from sessions_app.providers.acp import opencode
from sessions_app.providers.contract import Json, Launch, Move

# Not its `permission`, which would allow things outside, nor its `revert`, which changes files.
OF_A_SESSION = ("id", "slug", "title", "version", "time", "cost", "tokens", "model")
# Not a `subtask`, which OpenCode would run, nor a `patch`, whose files an undo would delete.
PARTS = ("text", "reasoning", "tool", "file", "compaction", "step-start", "step-finish")


def move(launch: Launch, file: Path) -> Move | None:
    if not opencode.is_started_by(launch) or not re.fullmatch(r"ses_\w+", launch.resume):
        return None
    program = launch.command[: launch.command.index("acp")]
    return Move(
        export=[*program, "export", launch.resume, "--pure"],
        import_=[*program, "import", str(file), "--pure"],
        variables={
            "OPENCODE_DISABLE_PROJECT_CONFIG": "1",
            "OPENCODE_DISABLE_MODELS_FETCH": "1",
            # It starts npm and exits without waiting, and that lock would hold up the next start.
            "npm_config_offline": "true",
            "XDG_STATE_HOME": str(file.with_name("state")),
        },
        cleaned=lambda exported: json.dumps(only_words(json.loads(exported), launch.resume)),
    )


def only_words(exported: Json, session: str) -> Json:
    """What was said and done, and nothing that OpenCode would act on."""
    if exported["info"]["id"] != session:
        raise ValueError(_("It is another conversation."))
    messages = []
    for message in exported["messages"]:
        info = _without(message["info"], "tools", "system") | {"sessionID": session}
        parts = [
            _plain(part) | {"sessionID": session, "messageID": info["id"]}
            for part in message["parts"]
            if part["type"] in PARTS and (part["type"] != "file" or _is_inline(part))
        ]
        messages.append({"info": info, "parts": parts})
    kept = {name: value for name, value in exported["info"].items() if name in OF_A_SESSION}
    return {"info": kept, "messages": messages}


def _plain(part: Json) -> Json:
    if attachments := part.get("state", {}).get("attachments"):
        part["state"]["attachments"] = list(filter(_is_inline, attachments))
    return _without(part, "snapshot")


def _is_inline(file: Json) -> bool:
    return bool(file["url"].startswith("data:"))


def _without(fields: Json, *names: str) -> Json:
    return {name: value for name, value in fields.items() if name not in names}
