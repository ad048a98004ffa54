"""OpenCode asks for nothing unless it is told to. Other agents ignore these variables."""

import json
from contextlib import suppress

from sessions_app.providers.contract import MALFORMED, Launch
from sessions_app.providers.our_tools import SERVER

# The last rule that matches wins, and a merged rule keeps the place of an earlier one with its
# name. Spelt as patterns, ours are new, and so come after any "*" in the repository's settings.
# What a subagent (a task) asks never reaches the client, so its turn would hang.
RULES = {"bas?": "ask", "edi?": "ask", "webfetc?": "ask", "tas?": "deny"}
OUR_TOOLS = {f"{SERVER}_?*": "allow"}
CONFINING = {"?*": "deny"} | OUR_TOOLS
MODES = ("build", "plan")


def asking_first(launch: Launch) -> dict[str, str]:
    environment = launch.environment
    if "OPENCODE_PERMISSION" in environment and not launch.confined_with:  # the user's own choice
        return dict(environment)
    rules = CONFINING if launch.confined_with else RULES | (OUR_TOOLS if launch.tools else {})
    ours = {"OPENCODE_PERMISSION": json.dumps(rules)}
    # A mode's own rules come after the general ones. Settings with comments are left as they are.
    with suppress(*MALFORMED):
        settings = json.loads(environment.get("OPENCODE_CONFIG_CONTENT") or "{}")
        for name in MODES:
            mode = settings.setdefault("agent", {}).setdefault(name, {})
            mode["permission"] = mode.get("permission", {}) | rules
        ours["OPENCODE_CONFIG_CONTENT"] = json.dumps(settings, ensure_ascii=False)
    return dict(environment) | ours
