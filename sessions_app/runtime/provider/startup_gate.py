"""The startup gate: no message is written until the provider is ready and has its options."""

import math
import time

from sessions_app.providers.events import OptionName


class StartupGate:
    def __init__(self, patience: float) -> None:
        self._patience = patience
        self._unanswered: dict[OptionName, list[str]] = {}  # values, in the order asked
        self._deadlines: dict[OptionName, float] = {}
        self.ready = False

    @property
    def open(self) -> bool:
        return self.ready and not self._deadlines and not self.mode_in_doubt

    @property
    def mode_in_doubt(self) -> bool:
        """Other options may be skipped, but a turn must not run under a looser mode."""
        return "permission_mode" in self._unanswered and "permission_mode" not in self._deadlines

    @property
    def deadline(self) -> float:
        return min(self._deadlines.values(), default=math.inf)

    def asked(self, name: OptionName, value: str) -> None:
        awaited = self._unanswered[name] if name in self._deadlines else []
        self._unanswered[name] = [*awaited, value]
        self._deadlines[name] = time.monotonic() + self._patience

    def answered(self, name: OptionName, value: str) -> None:
        """An answer overtakes whatever was asked before it."""
        awaited = self._unanswered.get(name, [])
        if value in awaited:
            del awaited[: awaited.index(value) + 1]
        if not awaited:
            self._unanswered.pop(name, None)
            self._deadlines.pop(name, None)

    def skip_overdue(self) -> list[OptionName]:
        overdue = [name for name, due in self._deadlines.items() if due <= time.monotonic()]
        for name in overdue:
            del self._deadlines[name]
        return overdue
