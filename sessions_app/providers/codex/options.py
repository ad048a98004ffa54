"""Model, effort and permission mode. Codex takes them as one set, for the turns to come."""

from dataclasses import dataclass, replace
from functools import partial

from orca_web.platform.english import _
from sessions_app.providers.approvals import Approvals
from sessions_app.providers.codex.sandbox import MODES, Sandbox
from sessions_app.providers.contract import Json, Output, Write
from sessions_app.providers.events import (
    Model,
    OptionAnswered,
    OptionName,
    OptionReported,
    PermissionMode,
)
from sessions_app.providers.rpc import Peer, Reply, ReplyHandler, text


@dataclass(frozen=True)
class Settings:
    permission_mode: PermissionMode
    model: str = ""
    effort: str = ""


class Options:
    sandbox: Sandbox  # once the user's configuration has been read

    def __init__(self, peer: Peer, approvals: Approvals) -> None:
        self._peer = peer
        self._approvals = approvals
        # What was last asked for, which the next change builds on, and what Codex last accepted.
        self._wanted = self._in_use = Settings(approvals.mode)
        self._usual_efforts: dict[str, str] = {}
        self._thread = ""
        self.models: tuple[Model, ...] = ()

    def learn_models(self, offered: list[Json]) -> None:
        self._usual_efforts = {m["model"]: text(m.get("defaultReasoningEffort")) for m in offered}
        self.models = tuple(
            Model(
                text(model["model"]),
                text(model["displayName"]),
                tuple(text(e["reasoningEffort"]) for e in model["supportedReasoningEfforts"]),
            )
            for model in offered
        )

    def begin(self, opened: Json, then: ReplyHandler) -> Write:
        """Opening a thread cannot say whether it is to plan, and a resumed one may still be."""
        self._thread = opened["thread"]["id"]
        model, effort = text(opened["model"]), text(opened.get("reasoningEffort"))
        self._wanted = self._in_use = replace(self._wanted, model=model, effort=effort)
        return self._update(then)

    def permissions(self) -> Json:
        return self.sandbox.permissions(self._wanted.permission_mode)

    def outdates_turn(self, chosen: str) -> bool:
        """Whether a turn that keeps its sandbox would break this mode, whatever we answer it."""
        before = self._wanted.permission_mode
        if chosen == before or chosen not in MODES:
            return False
        narrower = MODES.index(chosen) < MODES.index(before)
        differs = self.sandbox.permissions(chosen) != self.permissions()
        return before == "plan" or (narrower and differs)

    def report(self) -> list[Output]:
        settings = self._in_use
        stated: dict[OptionName, str] = {
            "model": settings.model,
            "effort": settings.effort or self._usual_efforts.get(settings.model, ""),
            "permission_mode": settings.permission_mode,
        }
        return [OptionReported(name, value) for name, value in stated.items() if value]

    def change(self, name: OptionName, value: str) -> Output:
        wanted = replace(self._wanted, **{name: value})  # type: ignore[arg-type]
        if wanted.permission_mode not in MODES:
            return OptionAnswered(name, value, _("There is no such permission mode."))
        # Codex would take any effort, and then fail every turn. A gateway's models are not listed.
        efforts = next((m.efforts for m in self.models if m.value == wanted.model), None)
        if efforts is not None and wanted.effort not in ("", *efforts):
            if name == "effort":
                return OptionAnswered(
                    name, value, _("%(model)s has no such effort.") % {"model": wanted.model}
                )
            wanted = replace(wanted, effort="")
        self._wanted = wanted
        self._approvals.mode = min(self._approvals.mode, wanted.permission_mode, key=MODES.index)
        return self._update(partial(self._changed, name, value, wanted))

    def _changed(
        self, name: OptionName, value: str, settings: Settings, reply: Reply
    ) -> list[Output]:
        if reply.error:
            self._wanted = self._in_use
        else:
            self._in_use = settings
        modes = (self._in_use.permission_mode, self._wanted.permission_mode)
        self._approvals.mode = min(modes, key=MODES.index)
        return [OptionAnswered(name, value, reply.error), *self.report()]

    def _update(self, then: ReplyHandler) -> Write:
        wanted = self._wanted
        collaboration = {
            "mode": "plan" if wanted.permission_mode == "plan" else "default",
            "settings": {"model": wanted.model, "reasoning_effort": wanted.effort or None},
        }
        settings = {**self.permissions(), "collaborationMode": collaboration}
        return self._peer.ask(
            "thread/settings/update", {"threadId": self._thread, **settings}, then
        )
