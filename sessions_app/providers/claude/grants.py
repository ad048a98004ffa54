"""What Always allow grants: those of Claude's suggestions that we can put into words."""

from pathlib import Path

from sessions_app.providers.claude.tools import TOOLS
from sessions_app.providers.contract import Json

HOW_LONG = "until the agent restarts"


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
                    (f"Access to the files in {path}", update | {"directories": [path]})
                    for path in paths
                    if not Path(path).is_relative_to(folder.resolve())
                ]
    return [(f"{words}, {HOW_LONG}".replace("\n", "\\n"), update) for words, update in found]


def _rule_words(rule: dict[str, str]) -> str:
    tool, pattern = rule["toolName"], rule.get("ruleContent")
    if not pattern:
        return f"Every use of {tool}"
    return f"{'Commands that match' if tool == 'Bash' else f'{tool} of'} “{pattern}”"
