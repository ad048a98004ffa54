"""Codex's tools: adding ours, keeping secrets from its own, and taking those from a reviewer."""

from sessions_app.providers.contract import Json, Launch
from sessions_app.providers.our_tools import SERVER

PLAN_TOOL = "tools.update_plan.enabled"
FEATURES = (
    *("shell_tool", "unified_exec", "view_image", "multi_agent", "goals", "sleep_tool"),
    *("image_generation", "apps", "plugins", "hooks"),
)
# Codex cuts the middle out of a longer result, and a reviewer may cite all that we gave it.
UNCUT = 1_000_000


def thread_config(launch: Launch, configured: Json) -> Json:
    config = configured["config"]
    return _plans(configured) | _without_secrets(launch, config) | _with_our_tools(launch, config)


def _plans(configured: Json) -> Json:
    """The tool that lists the agent's steps is off by default. The user's own choice stands."""
    chosen = (layer["config"].get("tools", {}) for layer in configured.get("layers") or ())
    return {} if any("update_plan" in each for each in chosen) else {PLAN_TOOL: True}


def _without_secrets(launch: Launch, users_config: Json) -> Json:
    """A policy is written in one of two forms, and ours in the other would replace the user's."""
    if not launch.secret_names:
        return {}
    policy = users_config.get("shell_environment_policy") or {}
    if policy.get("filters"):
        return {"shell_environment_policy.filters": dict.fromkeys(launch.secret_names, "exclude")}
    excluded = policy.get("exclude") or []
    return {"shell_environment_policy.exclude": [*excluded, *launch.secret_names]}


def _with_our_tools(launch: Launch, users_config: Json) -> Json:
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
        PLAN_TOOL: False,
        "tools.experimental_request_user_input.enabled": False,
        **{f"features.{name}": False for name in FEATURES},
    }
