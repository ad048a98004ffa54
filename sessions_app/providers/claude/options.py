"""Model, effort and permission mode: changing them, and learning what is in use."""

from collections.abc import Callable
from functools import partial
from typing import cast

from orca_web.platform.english import _
from sessions_app.providers.claude.control import Control, Reply
from sessions_app.providers.contract import Json, Launch, Output, Write
from sessions_app.providers.events import (
    Model,
    OptionAnswered,
    OptionChosen,
    OptionName,
    OptionReported,
    PermissionMode,
)

CLAUDE_MODES = {
    "ask": "default",
    "edits": "default",  # we allow the edits ourselves
    "plan": "plan",
    "full": "bypassPermissions",
}


def explain_exit(printed: str) -> str:
    if "cannot be used with root/sudo privileges" in printed:
        return _("It refuses Full access when it runs as root. Choose another mode, then retry.")
    return printed


class Options:
    def __init__(
        self, control: Control, launch: Launch, read_settings: Callable[[Json], list[Output]]
    ) -> None:
        self.sandboxed, mode = bool(launch.sandbox_home), launch.permission_mode
        self._control = control
        self._read_settings = read_settings
        self.mode = mode  # in force
        self._chosen_mode = mode
        self._model_ids: dict[str, str] = {}  # by the alias that Claude offers, such as "opus"
        self._chosen_model = ""

    def learn_models(self, offered: list[Json]) -> tuple[Model, ...]:
        self._model_ids = {model["value"]: model.get("resolvedModel", "") for model in offered}
        return tuple(
            Model(
                model["value"],
                _("Default model")
                if model["value"] == "default"
                else model.get("displayName") or model["value"],
                tuple(model.get("supportedEffortLevels") or ()),
            )
            for model in offered
        )

    def report(
        self, *, model: str | None = None, mode: str | None = None, effort: str | None = None
    ) -> list[Output]:
        """Translate the values that Claude has stated."""
        stated: dict[OptionName, str | None] = {
            "model": model and self._alias(model),
            "effort": effort,
        }
        reported = [OptionReported(name, value) for name, value in stated.items() if value]
        return [*(self._mode_stated(mode) if mode else []), *reported]

    @property
    def unasked(self) -> bool:
        """In a sandbox it plans and stops planning as it likes, and the chat's mode stays."""
        return self.sandboxed and self._chosen_mode == "full"

    def choose(self, mode: PermissionMode) -> Output:
        """For an answer that takes Claude to this mode."""
        if self.unasked:
            self.mode = "plan" if mode == "plan" else "full"
            return OptionReported("permission_mode", "full")
        self.mode = self._chosen_mode = mode
        return OptionChosen("permission_mode", mode)

    def refresh(self) -> Write:
        """Unasked, Claude states its model only as a turn begins, and its effort never."""
        return self._control.ask("get_settings", self._report_settings)

    def change(self, name: OptionName, value: str) -> Output:
        ask = self._control.ask
        match name:
            case "model":
                return ask("set_model", partial(self._model_set, value), model=value or "default")
            case "effort":
                settings = {"effortLevel": value or None}
                return ask(
                    "apply_flag_settings", partial(self._effort_set, value), settings=settings
                )
            case "permission_mode":
                if value not in CLAUDE_MODES:
                    return OptionAnswered(
                        name,
                        value,
                        _("Claude has no permission mode %(value)s.") % {"value": f"{value!r}"},
                    )
                self._chosen_mode = mode = cast(PermissionMode, value)
                then = partial(self._mode_set, mode)
                return ask("set_permission_mode", then, mode=CLAUDE_MODES[mode])

    def _mode_stated(self, stated: str) -> list[Output]:
        if stated == CLAUDE_MODES[self._chosen_mode]:
            self.mode = self._chosen_mode
        elif stated == "plan":
            self.mode = "plan"
        elif stated != CLAUDE_MODES[self.mode]:  # a hook or a command has changed it
            return [self._control.ask("set_permission_mode", mode=CLAUDE_MODES[self._chosen_mode])]
        return [OptionReported("permission_mode", "full" if self.unasked else self.mode)]

    def _alias(self, model_id: str) -> str:
        """Claude states ids, but offers aliases, and several aliases may share an id."""
        aliases = [alias for alias, resolved in self._model_ids.items() if resolved == model_id]
        if self._chosen_model in (model_id, *aliases):
            return self._chosen_model
        return aliases[0] if aliases else model_id

    def _report_settings(self, reply: Reply) -> list[Output]:
        applied = reply.body.get("applied", {})
        reported = self.report(model=applied.get("model"), effort=applied.get("effort"))
        return reported if reply.error else reported + self._read_settings(reply.body)

    def _model_set(self, value: str, reply: Reply) -> list[Output]:
        if reply.error:
            return [OptionAnswered("model", value, reply.error)]
        self._chosen_model = value
        reported = self.report(model=reply.body.get("model"))
        return [OptionAnswered("model", value), *reported, self.refresh()]

    def _mode_set(self, value: PermissionMode, reply: Reply) -> list[Output]:
        if not reply.error:
            self.mode = value
        elif self._chosen_mode == value:
            self._chosen_mode = self.mode
        reported = [] if reply.error else [OptionReported("permission_mode", value)]
        # It names a flag that the user never sees, and that we leave out only for root.
        as_root = "was not launched with" in reply.error
        refusal = _("It does not allow that when it runs as root.") if as_root else reply.error
        return [OptionAnswered("permission_mode", value, refusal), *reported]

    def _effort_set(self, value: str, reply: Reply) -> list[Output]:
        if reply.error:
            return [OptionAnswered("effort", value, reply.error)]
        # Claude says yes to any level, and silently ignores one that it cannot use.
        return [self._control.ask("get_settings", partial(self._effort_checked, value))]

    def _effort_checked(self, value: str, reply: Reply) -> list[Output]:
        applied = reply.body.get("applied", {}).get("effort")
        ignored = value and not reply.error and applied != value
        refusal = (
            _("Claude cannot use the effort %(value)s with this model.") % {"value": f"{value!r}"}
            if ignored
            else ""
        )
        return [OptionAnswered("effort", value, refusal), *self.report(effort=applied)]
