"""What Always allow grants: those of Claude's suggestions that we can put into words."""

import re
from pathlib import Path

from orca_web.platform.english import _
from sessions_app.providers.approvals import command_rule
from sessions_app.providers.claude.tools import TOOLS
from sessions_app.providers.contract import Json
from sessions_app.providers.events import ToolCall
from sessions_app.rules.approvals import Rule, RuleKind

FILES_IN = _("Access to the files in %(path)s, until the agent restarts")


def grants(request: Json, folder: Path) -> list[tuple[str, Json]]:
    """Never a change of mode, which Claude suggests along with a rule for `mkdir`."""
    tool = request["tool_name"]
    # We cannot say what a skill would allow itself. An edit that asks is one that always should.
    if tool == "Skill" or TOOLS.get(tool, ("",))[0] == "edit":
        return []
    if request.get("decision_reason_type") == "hook":  # which would ask again
        return []
    found: list[tuple[str, Json]] = []
    for update in request.get("permission_suggestions") or ():
        match update:
            case {"type": "addRules", "behavior": "allow", "rules": rules}:
                found += [(_rule_words(rule), update | {"rules": [rule]}) for rule in rules]
            case {"type": "addDirectories", "directories": paths}:
                found += [
                    (FILES_IN % {"path": path}, update | {"directories": [path]})
                    for path in paths
                    if not Path(path).is_relative_to(folder.resolve())
                ]
    return [(words.replace("\n", "\\n"), update) for words, update in found]


def rule_for(request: Json, call: ToolCall) -> Rule | None:
    """What the repository could remember. It is never one of Claude's patterns for commands."""
    insisted = request.get("decision_reason_type") in ("rule", "safetyCheck")
    if insisted or request.get("matched_ask_rule") or request.get("requires_user_interaction"):
        return None
    if call.name == "Bash":
        return command_rule(call)
    if call.name == "WebFetch":
        # With a port, a user or a backslash, Claude might reach another place than we read.
        address = re.match(r"https?://([a-z0-9.-]+)(?:[/?#]|\Z)", call.subject)
        return Rule(RuleKind.FETCH, address[1]) if address else None
    return Rule(RuleKind.TOOL, call.name) if call.name.startswith("mcp__") else None


def _rule_words(rule: dict[str, str]) -> str:
    tool, pattern = rule["toolName"], rule.get("ruleContent")
    if not pattern:
        return _("Every use of %(tool)s, until the agent restarts") % {"tool": tool}
    if tool == "Bash":
        return _("Commands that match “%(pattern)s”, until the agent restarts") % {
            "pattern": pattern
        }
    return _("%(tool)s of “%(pattern)s”, until the agent restarts") % {
        "tool": tool,
        "pattern": pattern,
    }
