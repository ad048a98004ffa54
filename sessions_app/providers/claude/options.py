"""Model, effort and permission mode: changing them, and learning what is in use."""

from functools import partial

from sessions_app.providers.claude.control import Control, Reply
from sessions_app.providers.contract import Json, Output, Write
from sessions_app.providers.events import Model, OptionAnswered, OptionName, OptionReported

CLAUDE_MODES = {
    "ask": "default",
    "edits": "acceptEdits",
    "plan": "plan",
    "full": "bypassPermissions",
}
OUR_MODES = {theirs: ours for ours, theirs in CLAUDE_MODES.items()}


def explain_exit(printed: str) -> str:
    if "cannot be used with root/sudo privileges" in printed:
        return "It refuses Full access when it runs as root. Choose another mode, then retry."
    return printed


class Options:
    def __init__(self, control: Control) -> None:
        self._control = control
        self._model_ids: dict[str, str] = {}  # by the alias that Claude offers, such as "opus"
        self._chosen_model = ""

    def learn_models(self, offered: list[Json]) -> tuple[Model, ...]:
        self._model_ids = {model["value"]: model.get("resolvedModel", "") for model in offered}
        return tuple(
            Model(
                model["value"],
                (model.get("displayName") or model["value"]).replace("(recommended)", "model"),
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
            "permission_mode": mode and OUR_MODES.get(mode),
            "effort": effort,
        }
        return [OptionReported(name, value) for name, value in stated.items() if value]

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
                    return OptionAnswered(name, value, f"Claude has no permission mode {value!r}.")
                mode = CLAUDE_MODES[value]
                return ask("set_permission_mode", partial(self._mode_set, value), mode=mode)

    def _alias(self, model_id: str) -> str:
        """Claude states ids, but offers aliases, and several aliases may share an id."""
        aliases = [alias for alias, resolved in self._model_ids.items() if resolved == model_id]
        if self._chosen_model in (model_id, *aliases):
            return self._chosen_model
        return aliases[0] if aliases else model_id

    def _report_settings(self, reply: Reply) -> list[Output]:
        applied = reply.body.get("applied", {})
        return self.report(model=applied.get("model"), effort=applied.get("effort"))

    def _model_set(self, value: str, reply: Reply) -> list[Output]:
        if reply.error:
            return [OptionAnswered("model", value, reply.error)]
        self._chosen_model = value
        reported = self.report(model=reply.body.get("model"))
        return [OptionAnswered("model", value), *reported, self.refresh()]

    def _mode_set(self, value: str, reply: Reply) -> list[Output]:
        reported = self.report(mode=reply.body.get("mode"))
        # It names a flag that the user never sees, and that we leave out only for root.
        as_root = "was not launched with" in reply.error
        refusal = "It does not allow that when it runs as root." if as_root else reply.error
        return [OptionAnswered("permission_mode", value, refusal), *reported]

    def _effort_set(self, value: str, reply: Reply) -> list[Output]:
        if reply.error:
            return [OptionAnswered("effort", value, reply.error)]
        # Claude says yes to any level, and silently ignores one that it cannot use.
        return [self._control.ask("get_settings", partial(self._effort_checked, value))]

    def _effort_checked(self, value: str, reply: Reply) -> list[Output]:
        applied = reply.body.get("applied", {}).get("effort")
        ignored = value and not reply.error and applied != value
        refusal = f"Claude cannot use the effort {value!r} with this model." if ignored else ""
        return [OptionAnswered("effort", value, refusal), *self.report(effort=applied)]
