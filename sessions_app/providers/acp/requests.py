"""Approvals, questions and plans. An agent asks for all three as permission for a tool call."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sessions_app.providers.approvals import Asked
from sessions_app.providers.contract import Json
from sessions_app.providers.events import Choice, Question
from sessions_app.providers.rpc import RequestId, text

CANCELLED = {"outcome": {"outcome": "cancelled"}}


@dataclass(frozen=True)
class Request:
    id: RequestId
    options: list[Json]
    approval: Asked | None = None
    questions: tuple[Question, ...] = ()
    plan: str = ""

    def allowed(self, answers: Mapping[str, Sequence[str]]) -> Json:
        result = self._selected("allow_once")
        if self.questions:
            picks = (", ".join(answers.get(question.text, ())) for question in self.questions)
            result = result | {"answers": {str(place): pick for place, pick in enumerate(picks)}}
        return result

    def denied(self) -> Json:
        return self._selected("reject_once")

    def _selected(self, kind: str) -> Json:
        """Never an "always", which may be written to the repository's settings."""
        option = next((each for each in self.options if each.get("kind") == kind), None)
        if option is None:
            return CANCELLED
        return {"outcome": {"outcome": "selected", "optionId": option.get("optionId")}}


def questions_in(known: Json) -> tuple[Question, ...]:
    """Qwen Code's extension. A command or an edit cannot pass for a question by its arguments."""
    match known:
        case {"kind": "think", "rawInput": {"questions": list(asked)}}:
            return tuple(
                Question(
                    text(question["question"]),
                    tuple(map(_choice, question.get("options") or ())),
                    bool(question.get("multiSelect")),
                )
                for question in asked
            )
    return ()


def plan_in(known: Json) -> str:
    match known:
        case {"kind": "switch_mode", "rawInput": {"plan": str(plan)}}:
            return plan
    return ""


def _choice(option: Json) -> Choice:
    return Choice(text(option["label"]), text(option.get("description")))
