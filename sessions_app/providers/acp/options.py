"""Model, effort and permission mode.

The protocol does not say what an agent's modes mean. So the agent runs in the one that asks, or
the one that plans, and `Approvals` answers for the user as far as the chat's mode allows.
"""

from dataclasses import dataclass
from functools import partial
from typing import cast, get_args

from orca_web.platform.english import _
from sessions_app.providers.approvals import Approvals
from sessions_app.providers.contract import Json, Output
from sessions_app.providers.events import (
    Model,
    Notice,
    OptionAnswered,
    OptionName,
    OptionReported,
    PermissionMode,
)
from sessions_app.providers.rpc import Peer, Reply, ReplyHandler, text

CATEGORIES: dict[str, OptionName] = {
    "model": "model",
    "thought_level": "effort",
    "mode": "permission_mode",
}
ASKING_MODES = ("default", "build", "approve", "read-only", "ask")  # the first on offer is used
PLANNING_MODE = "plan"


@dataclass
class Choice:
    """One of the agent's options, and how to set it."""

    current: str
    offered: dict[str, str]  # labels by value
    method: str
    field: str
    config_id: str = ""


class Options:
    def __init__(self, peer: Peer, approvals: Approvals) -> None:
        self._peer = peer
        self._approvals = approvals
        self._choices: dict[OptionName, Choice] = {}
        self._mode_changes = 0  # that the agent has yet to answer
        self._session = ""
        # If so, it works in the first on offer, which is the user's default and has their denials.
        self.every_mode_asks = False

    @property
    def models(self) -> tuple[Model, ...]:
        """An agent lists the efforts of its current model only."""
        model, effort = self._choices.get("model"), self._choices.get("effort")
        efforts = tuple(effort.offered) if effort else ()
        return tuple(
            Model(value, label, efforts if model and value == model.current else ())
            for value, label in (model.offered if model else {}).items()
        )

    def begin(self, session: str, opened: Json, then: ReplyHandler) -> list[Output]:
        self._session = session
        # The older forms, which configuration options replace where an agent has both.
        if modes := opened.get("modes"):
            offered = {text(m["id"]): text(m["name"]) for m in modes["availableModes"]}
            mode = Choice(text(modes["currentModeId"]), offered, "session/set_mode", "modeId")
            self._choices["permission_mode"] = mode
        if models := opened.get("models"):
            offered = {text(m["modelId"]): text(m["name"]) for m in models["availableModels"]}
            model = Choice(text(models["currentModelId"]), offered, "session/set_model", "modelId")
            self._choices["model"] = model
        self._learn(opened)
        return self._enter(self._approvals.mode, then)

    def report(self) -> list[Output]:
        stated = {name: choice.current for name, choice in self._choices.items()}
        stated["permission_mode"] = self._approvals.mode
        return [OptionReported(name, value) for name, value in stated.items()]

    def change(self, name: OptionName, value: str, then: ReplyHandler) -> list[Output]:
        def answered(reply: Reply) -> list[Output]:
            return [OptionAnswered(name, value, reply.error), *then(reply)]

        if name == "permission_mode" and value in get_args(PermissionMode):
            return self._enter(cast(PermissionMode, value), answered)
        if name == "permission_mode" or name not in self._choices:
            return answered(Reply(error=_("It offers no such choice.")))
        return self._set(name, value, answered)

    def restated(self, update: Json) -> list[Output]:
        """An agent may start to plan by itself, but may not loosen its mode."""
        self._learn(update)
        mode = self._choices.get("permission_mode")
        if mode and "currentModeId" in update:
            mode.current = text(update["currentModeId"])
        if mode is None or self._mode_changes:
            return self.report()
        if mode.current == PLANNING_MODE:
            self._approvals.mode = "plan"
        return self._enter(self._approvals.mode, lambda reply: self.report())

    def _enter(self, mode: PermissionMode, then: ReplyHandler) -> list[Output]:
        def entered(reply: Reply) -> list[Output]:
            self._mode_changes -= 1
            if not reply.error:
                self._approvals.mode = mode
            return then(reply)

        self._mode_changes += 1
        theirs = self._choices.get("permission_mode")
        if theirs is None:
            return entered(Reply())
        working = [each for each in theirs.offered if each != PLANNING_MODE]
        asking = working if self.every_mode_asks else ASKING_MODES
        wanted = (PLANNING_MODE, *asking) if mode == "plan" else asking
        value = next((each for each in wanted if each in theirs.offered), None)
        if value is None and mode != "full":
            words = _(
                "Orca knows none of this agent's modes, and leaves it in “%(current)s”. It may "
                "act without asking."
            ) % {"current": theirs.current}
            return [Notice("unknown-modes", words, warning=True), *entered(Reply())]
        if value is None or (value == theirs.current and self._mode_changes == 1):
            return entered(Reply())
        return self._set("permission_mode", value, entered)

    def _set(self, name: OptionName, value: str, then: ReplyHandler) -> list[Output]:
        choice = self._choices[name]
        params = {"sessionId": self._session, choice.field: value}
        if choice.config_id:
            params["configId"] = choice.config_id
        return [self._peer.ask(choice.method, params, partial(self._was_set, choice, value, then))]

    def _was_set(
        self, choice: Choice, value: str, then: ReplyHandler, reply: Reply
    ) -> list[Output]:
        if not reply.error:
            choice.current = value
            self._learn(reply.result)
        return then(reply)

    def _learn(self, stated: Json) -> None:
        if stated.get("configOptions") is None:
            return
        found: dict[OptionName, Choice] = {}
        for option in stated["configOptions"]:
            if option.get("category") in CATEGORIES and option.get("type") == "select":
                # The values come as one list, or in groups.
                values = [v for entry in option["options"] for v in entry.get("options", [entry])]
                offered = {text(v["value"]): text(v["name"]) for v in values}
                how = ("session/set_config_option", "value", option["id"])
                choice = Choice(text(option["currentValue"]), offered, *how)
                found.setdefault(CATEGORIES[option["category"]], choice)
        self._choices = {n: c for n, c in self._choices.items() if not c.config_id} | found
