"""Which of an agent's requests the permission mode, or an earlier "always", answers unasked."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from orca_web.platform.english import _
from sessions_app.providers.events import PermissionMode, ToolCall
from sessions_app.rules.approvals import SETTINGS, Rule, RuleKind

ALL_EDITS = _("Edits to files in this worktree, by switching the chat to Accept edits")
THIS_COMMAND = _("This exact command, until the agent restarts")
# They say how long to wait for a command, and nothing of what it does.
OF_WAITING = {"timeout", "run_in_background", "is_background"}


@dataclass(frozen=True)
class Asked:
    call: ToolCall
    paths: Sequence[str] = ()  # all that an edit touches
    repeatable: bool = True  # the call says all that would happen


class Approvals:
    def __init__(self, folder: Path, mode: PermissionMode) -> None:
        self._folder = folder
        self.mode = mode
        self._always: set[str] = set()

    def verdict(self, asked: Asked) -> bool | None:
        """None if only the user can say."""
        if self.mode == "full":
            return True
        if self.mode == "plan":
            return False if asked.call.kind == "edit" else None
        if self.mode == "edits" and self.is_ordinary_edit(asked):
            return True
        return True if _fingerprint(asked.call) in self._always else None

    def offer(self, asked: Asked) -> str:
        """What "always" would grant. An agent's own would write rules into its settings."""
        if self.mode != "plan" and asked.call.kind == "command":
            return THIS_COMMAND
        return ALL_EDITS if self.is_ordinary_edit(asked) else ""

    def rule(self, asked: Asked) -> Rule | None:
        """What its repository could remember of it."""
        if self.mode == "plan" or not asked.repeatable:
            return None
        return Rule(RuleKind.EDITS) if self.is_ordinary_edit(asked) else command_rule(asked.call)

    def grant(self, asked: Asked) -> PermissionMode | None:
        """Returns the mode that this amounts to choosing, if any."""
        if self.is_ordinary_edit(asked):
            return "edits"
        if self.offer(asked):
            self._always.add(_fingerprint(asked.call))
        return None

    def is_ordinary_edit(self, asked: Asked) -> bool:
        return (
            asked.call.kind == "edit" and bool(asked.paths) and all(map(self.is_ours, asked.paths))
        )

    def is_ours(self, path: str) -> bool:
        folder = os.path.realpath(self._folder)
        real = Path(os.path.realpath(self._folder / path))  # a link may lead out of the worktree
        if not real.is_relative_to(folder):
            return False
        return SETTINGS.isdisjoint(part.lower() for part in real.relative_to(folder).parts)


def command_rule(call: ToolCall) -> Rule | None:
    """None if more goes with the command line, such as another folder or wider permissions."""
    is_plain = call.kind == "command" and call.arguments.keys() <= OF_WAITING
    return Rule(RuleKind.COMMAND, call.subject) if is_plain else None


def _fingerprint(call: ToolCall) -> str:
    return json.dumps([call.kind, call.subject, call.arguments], sort_keys=True)
