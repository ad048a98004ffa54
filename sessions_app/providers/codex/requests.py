"""What Codex asks of the user, and the form that each answer takes."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from orca_web.platform.english import _
from sessions_app.providers.approvals import Asked
from sessions_app.providers.codex.content import Content
from sessions_app.providers.codex.tools import describe_command
from sessions_app.providers.contract import Json
from sessions_app.providers.events import Choice, Question, ToolCall
from sessions_app.providers.rpc import text

Picks = Mapping[str, Sequence[str]]
# How Codex words it when one of the user's rules has the decision "prompt".
BY_RULE = re.compile(r"`.*` requires approval( by policy$|: )", re.S)


@dataclass(frozen=True)
class Request:
    allowed: Callable[[Picks], Json]
    denied: Json
    approval: Asked | None = None
    questions: tuple[Question, ...] = ()
    rule: str = ""  # why the user must be asked, if a rule of their own says so
    new_folders: Sequence[Path] = ()
    leaves_sandbox: bool = False
    refusal: str = ""  # why we cannot put it to the user


def read_request(method: str, params: Json, content: Content, folder: Path) -> Request | None:
    match method:
        case "item/commandExecution/requestApproval":
            return _command(params, folder)
        case "item/fileChange/requestApproval":
            edit = content.edit(params["itemId"])
            missing = [
                each
                for each in {(folder / p).parent for p in edit.paths}
                if not os.path.lexists(each)
            ]
            return replace(_decision(edit), new_folders=missing)
        case "item/permissions/requestApproval":
            wanted = {name: value for name, value in params["permissions"].items() if value}
            call = ToolCall("Permissions", "other", text(params.get("reason")), arguments=wanted)
            granted = {"permissions": wanted, "scope": "turn"}
            return Request(lambda _: granted, granted | {"permissions": {}}, Asked(call))
        case "item/tool/requestUserInput":
            return _questions(params["questions"])
        case "mcpServer/elicitation/request":
            return _elicitation(params)
    return None


def _command(params: Json, folder: Path) -> Request:
    call = describe_command(params, folder)
    if found := BY_RULE.match(call.description):
        why = _("One of your Codex rules asks about this command. %(description)s") % {
            "description": call.description[found.end() :]
        }
        return replace(_decision(Asked(replace(call, description=""))), rule=why.strip())
    # Codex gives a reason for that, and for input to a command that runs, and for a host.
    plain = params.get("kind") == "writeStdin" or params.get("networkApprovalContext")
    leaves = params.get("additionalPermissions") or (call.description and not plain)
    return replace(_decision(Asked(call, repeatable=not plain)), leaves_sandbox=bool(leaves))


def _elicitation(params: Json) -> Request:
    server, words = text(params["serverName"]), text(params.get("message") or params.get("title"))
    request = Request(lambda _: {"action": "accept", "content": {}}, {"action": "decline"})
    if params["mode"] == "form" and not params["requestedSchema"].get("properties"):
        given = (params.get("_meta") or {}).get("tool_params") or {}
        call = ToolCall(server, "other", words, arguments=dict(given))
        return replace(request, approval=Asked(call))
    refusal = _(
        "The MCP server %(server)s asked you to fill in a form, which Orca cannot do, so it "
        "declined."
    )
    if params["mode"] == "url":
        refusal = _(
            "The MCP server %(server)s asked you to open %(url)s, which Orca cannot do, so it "
            "declined."
        )
    refusal += " " + _("It said: %(words)s")
    said = {"server": server, "url": text(params.get("url") or ""), "words": words}
    return replace(request, refusal=refusal % said)


def _decision(asked: Asked) -> Request:
    return Request(lambda _: {"decision": "accept"}, {"decision": "decline"}, asked)


def _questions(asked: list[Json]) -> Request:
    def answered(answers: Picks) -> Json:
        picks = {q["id"]: {"answers": list(answers.get(q["question"], ()))} for q in asked}
        return {"answers": picks}

    def choices(question: Json) -> tuple[Choice, ...]:
        offered = question.get("options") or ()
        return tuple(Choice(text(o["label"]), text(o.get("description"))) for o in offered)

    questions = tuple(
        Question(text(q["question"]), choices(q), secret=bool(q.get("isSecret"))) for q in asked
    )
    return Request(answered, {"answers": {}}, questions=questions)
