"""Giving Claude our tools, and for a reviewer taking away all others."""

import json

from sessions_app.providers.contract import Launch
from sessions_app.providers.our_tools import SERVER

TOKEN_VARIABLE = "AGENT_TOOLS_TOKEN"  # Claude expands it, which keeps it off the command line
OURS = f"mcp__{SERVER}__"
CONFINING = (
    "--tools=",
    "--strict-mcp-config",
    "--disable-slash-commands",
    # The user's own settings may hold their way of signing in.
    "--setting-sources=user",
    # Not `--settings`, which would replace the profile's.
    '--managed-settings={"disableAllHooks": true}',
)
# An administrator's own managed settings take the place of that flag's.
CONFINING_SETTINGS = {"disableAllHooks": True}


def flags(launch: Launch) -> list[str]:
    if launch.tools is None:
        return []
    server = {
        "type": "http",
        "url": launch.tools.url,
        "headers": {"Authorization": f"Bearer ${{{TOKEN_VARIABLE}}}"},
        "alwaysLoad": True,
    }
    offering = [
        f"--mcp-config={json.dumps({'mcpServers': {SERVER: server}})}",
        f"--allowedTools=mcp__{SERVER}",
    ]
    if launch.confined_with:
        return [*offering, *CONFINING, f"--system-prompt={launch.confined_with}"]
    return offering


def variables(launch: Launch) -> dict[str, str]:
    token = {TOKEN_VARIABLE: launch.tools.token} if launch.tools else {}
    return token | ({"CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1"} if launch.confined_with else {})
