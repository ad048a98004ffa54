"""Approvals, questions and plans. An agent asks for all three as permission for a tool call."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

from orca_web.platform.english import _
from sessions_app.providers.acp import tools
from sessions_app.providers.approvals import Asked
from sessions_app.providers.contract import Json
from sessions_app.providers.events import Choice, Question, RequestOpened
from sessions_app.providers.rpc import RequestId, text
from sessions_app.rules.approvals import Rule

CANCELLED = {"outcome": {"outcome": "cancelled"}}
NO_YES = _("The agent asked for permission and offered no way to give it, so Orca refused.")
ONLY_FOR_GOOD = _(
    "This agent cannot allow it just once. Allowing it chooses the agent's “%(choice)s”, "
    "which it may keep in its settings."
)


@dataclass(frozen=True)
class Request:
    id: RequestId
    options: list[Json]
    approval: Asked | None = None
    questions: tuple[Question, ...] = ()
    plan: str = ""

    @classmethod
    def about(cls, known: Json, id: RequestId, options: list[Json], folder: Path) -> Self:
        questions, plan = _questions_in(known), _plan_in(known)
        if questions or plan:
            return cls(id, list(map(dict, options)), None, questions, plan)
        call, given = tools.describe_call(known, folder), known.get("rawInput")
        # Without its command line, a command is known only by a title, which others may share.
        exact = call.kind != "command" or (
            isinstance(given, dict) and given.get("command") == call.subject
        )
        asked = Asked(call, tools.touched_paths(known), exact)
        return cls(id, list(map(dict, options)), asked)

    def opened(self, key: str, always: str, rule: Rule | None, tool_key: str) -> RequestOpened:
        reason = ONLY_FOR_GOOD % {"choice": self.lasting_grant} if self.lasting_grant else ""
        card = partial(RequestOpened, key, reason=reason, risky=bool(reason))
        if self.approval:
            return card("approval", self.approval.call, always=always, rule=rule, tool_key=tool_key)
        return card("plan" if self.plan else "question", None, self.questions, self.plan)

    @property
    def can_be_allowed(self) -> bool:
        return bool(self._option("allow_once", "allow_always"))

    @property
    def lasting_grant(self) -> str:
        """The agent's words for its "always", if it offers no other way to say yes."""
        option = None if self._option("allow_once") else self._option("allow_always")
        return (text(option.get("name")) or "Always allow") if option else ""

    def allowed(self, answers: Mapping[str, Sequence[str]]) -> Json:
        result = self._selected("allow_once", "allow_always")
        if self.questions:
            picks = (", ".join(answers.get(question.text, ())) for question in self.questions)
            result = result | {"answers": {str(place): pick for place, pick in enumerate(picks)}}
        return result

    def denied(self) -> Json:
        return self._selected("reject_once")

    def _option(self, *kinds: str) -> Json | None:
        return next((o for kind in kinds for o in self.options if o.get("kind") == kind), None)

    def _selected(self, *kinds: str) -> Json:
        option = self._option(*kinds)
        if option is None:
            return CANCELLED
        return {"outcome": {"outcome": "selected", "optionId": option.get("optionId")}}


def refused_form(asked: Json) -> str:
    words = f"“{text(asked.get('message'))}”"
    if asked.get("mode") == "url":
        return _(
            "The agent asked you to open a link, and Orca declined: %(words)s If it is a "
            "sign-in, do it with the agent in a terminal."
        ) % {"words": words}
    return _(
        "The agent asked you to fill in a form, which Orca cannot show, so it declined: %(words)s"
    ) % {"words": words}


def _questions_in(known: Json) -> tuple[Question, ...]:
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


def _plan_in(known: Json) -> str:
    match known:
        case {"kind": "switch_mode", "rawInput": {"plan": str(plan)}}:
            return plan
    return ""


def _choice(option: Json) -> Choice:
    described = text(option.get("description"))
    return Choice(text(option["label"]), described, text(option.get("preview")))
