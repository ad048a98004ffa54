"""Giving Codex our tools, and for a reviewer taking away all others that can be."""

from sessions_app.providers.contract import Json, Launch
from sessions_app.providers.our_tools import SERVER

FEATURES = (
    *("shell_tool", "unified_exec", "view_image", "multi_agent", "goals", "sleep_tool"),
    *("image_generation", "apps", "plugins", "hooks"),
)
# Codex cuts the middle out of a longer result, and a reviewer may cite all that we gave it.
UNCUT = 1_000_000
# `apply_patch` cannot be taken away, but with these it is refused.
CONFINED = {"permissions": ":read-only", "approvalPolicy": "never", "approvalsReviewer": "user"}


def thread_config(launch: Launch, users_config: Json) -> Json:
    if launch.tools is None:
        return {}
    ours = {
        "url": launch.tools.url,
        "http_headers": {"Authorization": f"Bearer {launch.tools.token}"},
        "required": True,
        "default_tools_approval_mode": "approve",
        # Most models would reach them only from a script, which need not print what they return.
        "omit_tools_from": ["code_mode", "deferred"],
        "tools": {"task_status": {"output_token_limit": UNCUT}},  # it holds the objective
    }
    if not launch.confined_with:
        return {f"mcp_servers.{SERVER}": ours}
    others = {name: {"enabled": False} for name in users_config.get("mcp_servers") or {}}
    return {
        "mcp_servers": others | {SERVER: ours},
        "developer_instructions": launch.confined_with,
        "tool_output_token_limit": UNCUT,
        "project_doc_max_bytes": 0,
        "web_search": "disabled",
        "agents.enabled": False,
        "tools.update_plan.enabled": False,
        "tools.experimental_request_user_input.enabled": False,
        **{f"features.{name}": False for name in FEATURES},
    }
