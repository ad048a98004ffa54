"""Holding Claude to the chat's permission mode.

Claude's own modes are looser than their names. Its `acceptEdits` also runs `rm` and `mv`, so under
Accept edits it stays in its asking mode, and we allow the edits. A subagent or a skill can bring
permissions of its own, so a hook shows us each call first, and we have Claude ask where it would
not. The hook never allows anything: the user's own rules always get their turn.
"""

import os
import re
from pathlib import Path

from orca_web.platform.english import _
from sessions_app.providers.approvals import Approvals, Asked
from sessions_app.providers.claude.options import CLAUDE_MODES, Options
from sessions_app.providers.claude.tools import PATH_ARGUMENTS, TOOLS, describe_call
from sessions_app.providers.contract import Json
from sessions_app.providers.sandboxed import open_plain

ENTER_PLAN_TOOL = "EnterPlanMode"
# These leave the worktree, or would act after the idle process has been released.
WITHHELD_TOOLS = (
    "EnterWorktree",
    "ExitWorktree",
    "CronCreate",
    "CronDelete",
    "CronList",
    "ScheduleWakeup",
    "RemoteTrigger",
)
WITHHELD_COMMANDS = ("loop", "schedule", "batch")  # which need those tools
# Laid over the user's settings for this process. A `--settings` flag would replace the profile's.
SETTINGS = {
    "useAutoModeDuringPlan": False,  # or a classifier answers in the user's place
    "disableAutoMode": "disable",
    "autoContinueAtUsageLimit": False,  # the user chooses that in Orca, so that it happens once
    "crossSessionInbound": "refuse",  # or another chat's agent can give this one orders
}
_HOOK = {"onFailure": "block", "timeout": 7 * 24 * 3600}  # a slow worker is no failure
HOOKS = {
    event: [{"hookCallbackIds": [event], **_HOOK}] for event in ("PreToolUse", "WorktreeCreate")
}
STAY = "Work in this chat's worktree. Changes made anywhere else would not reach the user."

# They touch nothing by themselves, or ask in any case.
HARMLESS_TOOLS = {"AskUserQuestion", "ExitPlanMode", "ReportFindings", "TaskStop", "ToolSearch"}
HARMLESS_KINDS = ("todo", "agent")


class Permissions:
    def __init__(self, folder: Path, options: Options) -> None:
        self._folder = folder
        self._options = options
        self.unread_denials: set[str] = set()  # settings files that have some, and are skipped
        self.subagents: set[str] = set()
        self._opening_skills: set[str] = set()  # by call; what they grant is not known yet
        self._granted_by_skills: set[str] = set()  # by `_family`
        self._always: set[tuple[str, str]] = set()  # a family, and a command's first word

    def before_call(self, call: Json) -> Json:
        """The answer to Claude's PreToolUse hook."""
        if _kind(call["tool_name"]) == "agent" and call["tool_input"].get("isolation"):
            return _decision("deny", f"Leave out `isolation`. {STAY}")
        reason = self._reason_to_ask(call["tool_name"], call["tool_input"], call)
        if reason and self.unread_denials and self._options.unasked:
            return _decision("deny", reason)  # since nobody would be asked
        return _decision("ask", reason) if reason else {}

    def verdict(self, request: Json) -> bool | None:
        """What the mode says to a request; None if only the user can say."""
        tool, mode = request["tool_name"], self._options.mode
        if mode == "plan" and _kind(tool) == "edit":
            return None if request.get("decision_reason_type") == "hook" else False
        return True if mode == "edits" and self.is_plain_edit(request) else None

    def is_plain_edit(self, request: Json) -> bool:
        """Not so if a rule, a hook or one of Claude's safety checks is behind the request."""
        flags = ("decision_reason_type", "matched_ask_rule", "requires_user_interaction")
        flagged = any(map(request.get, flags))
        return not flagged and self._edits_worktree(request["tool_name"], request["input"])

    def allowed(self, request: Json, updates: list[Json]) -> None:
        for rule in (rule for update in updates for rule in update.get("rules", ())):
            family, pattern = _family(rule["toolName"]), rule.get("ruleContent") or ""
            program = re.split(r"\W", pattern)[0] if family == "command" else ""
            self._always.add((family, program))
        # Claude asks about a skill that has powers, but does not say which.
        if request["tool_name"] == "Skill":
            self._opening_skills.add(request["tool_use_id"])

    def call_ended(self, key: str, details: object) -> None:
        match details:
            case {"commandName": _, "status": "forked", "background": True}:
                return
            case {"allowedTools": list(rules)} if key in self._opening_skills:
                self._granted_by_skills |= {_family(rule.partition("(")[0]) for rule in rules}
        self._opening_skills.discard(key)

    def forget_skills(self) -> None:
        self._opening_skills.clear()
        self._granted_by_skills.clear()

    def _reason_to_ask(self, tool: str, given: Json, call: Json) -> str:
        mode = self._options.mode
        if tool == ENTER_PLAN_TOOL:
            return "" if mode == "plan" else _("Allowing this switches the chat to Plan only.")
        if tool in HARMLESS_TOOLS or _kind(tool) in HARMLESS_KINDS:
            return ""
        if self.unread_denials:
            files = " or ".join(sorted(self.unread_denials))
            return _("Claude cannot read %(files)s, so it does not know whether you deny this.") % {
                "files": files
            }
        if mode == "full" or self._reads_worktree(tool, given):
            return ""
        if tool == "SendMessage" and given.get("to") not in self.subagents:
            return _("This may reach another Claude session, which has permissions of its own.")
        if mode == "edits" and self._edits_worktree(tool, given):
            return ""
        if call.get("permission_mode") not in (CLAUDE_MODES[mode], "plan", "dontAsk"):
            return _("A subagent has a permission mode of its own, but this chat's applies.")
        if self._opening_skills or _family(tool) in self._granted_by_skills:
            return _("A skill has permissions of its own, but this chat's apply.")
        if mode == "plan" and self._may_be_always_allowed(tool, given):
            return _("What you always allowed earlier does not count in Plan only.")
        return ""

    def _may_be_always_allowed(self, tool: str, given: Json) -> bool:
        command = str(given.get("command", ""))
        return any(kin == _family(tool) and program in command for kin, program in self._always)

    def _edits_worktree(self, tool: str, given: Json) -> bool:
        asked = Asked(describe_call(tool, given, self._folder), _paths(given))
        return Approvals(self._folder, "edits").is_ordinary_edit(asked)

    def _reads_worktree(self, tool: str, given: Json) -> bool:
        inside = Approvals(self._folder, "ask").is_ours
        return _kind(tool) in ("read", "search") and all(map(inside, _paths(given)))


def may_deny(settings_file: str) -> bool:
    file = Path(os.path.realpath(settings_file))
    try:
        with open_plain(file.parent, file.name) as text:  # an agent in a sandbox may have made it
            return b"deny" in text.read(2**22)
    except OSError:
        return file.is_file()


def _paths(given: Json) -> list[str]:
    # Claude expands a leading "~" before it shows us a path.
    return [given[name] for name in PATH_ARGUMENTS if isinstance(given.get(name), str)]


def _kind(tool: str) -> str:
    return TOOLS.get(tool, ("other", ""))[0]


def _family(tool: str) -> str:
    """A rule for one tool also covers its kin, as Bash's does Monitor."""
    if tool.startswith("mcp__"):
        return "mcp"
    return {"other": tool, "search": "read"}.get(_kind(tool), _kind(tool))


def _decision(decision: str, reason: str) -> Json:
    words = {"permissionDecision": decision, "permissionDecisionReason": reason}
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **words}}
