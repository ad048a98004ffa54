"""What Codex asks of the user, and the form that each answer takes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from sessions_app.providers.approvals import Asked
from sessions_app.providers.codex.content import Content
from sessions_app.providers.codex.tools import describe_command
from sessions_app.providers.contract import Json
from sessions_app.providers.events import Choice, Question, ToolCall
from sessions_app.providers.rpc import text

Answers = Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class Request:
    allowed: Callable[[Answers], Json]
    denied: Json
    approval: Asked | None = None
    questions: tuple[Question, ...] = ()


def read_request(method: str, params: Json, content: Content, folder: Path) -> Request | None:
    match method:
        case "item/commandExecution/requestApproval":
            return _decision(Asked(describe_command(params, folder)))
        case "item/fileChange/requestApproval":
            return _decision(content.edit(params["itemId"]))
        case "item/permissions/requestApproval":
            wanted = {name: value for name, value in params["permissions"].items() if value}
            call = ToolCall("Permissions", "other", text(params.get("reason")), arguments=wanted)
            granted = {"permissions": wanted, "scope": "turn"}
            return Request(lambda _: granted, granted | {"permissions": {}}, Asked(call))
        case "item/tool/requestUserInput":
            return _questions(params["questions"])
        # Anything more than a yes or a no is a form or a sign-in, which we cannot show.
        case "mcpServer/elicitation/request" if params["mode"] == "form":
            if params["requestedSchema"].get("required"):
                return None
            given = (params.get("_meta") or {}).get("tool_params") or {}
            server, words = text(params["serverName"]), text(params["message"])
            asked = Asked(ToolCall(server, "other", words, arguments=dict(given)))
            accepted = {"action": "accept", "content": {}}
            return Request(lambda _: accepted, {"action": "decline"}, asked)
    return None


def _decision(asked: Asked) -> Request:
    return Request(lambda _: {"decision": "accept"}, {"decision": "decline"}, asked)


def _questions(asked: list[Json]) -> Request:
    def answered(answers: Answers) -> Json:
        picks = {q["id"]: {"answers": list(answers.get(q["question"], ()))} for q in asked}
        return {"answers": picks}

    def choices(question: Json) -> tuple[Choice, ...]:
        offered = question.get("options") or ()
        return tuple(Choice(text(o["label"]), text(o.get("description"))) for o in offered)

    questions = tuple(Question(text(q["question"]), choices(q)) for q in asked)
    return Request(answered, {"answers": {}}, questions=questions)
