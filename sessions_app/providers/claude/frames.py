"""What we do with each kind of frame that Claude's SDK declares. A test holds this to its types.

A frame goes by its type, or by its subtype if it is a `system` frame or a control request.
"""

TRANSLATED = frozenset(
    {"assistant", "user", "stream_event", "result", "conversation_reset", "command_lifecycle"}
    | {"init", "status", "compact_boundary", "commands_changed"}
    | {"task_started", "task_notification", "background_tasks_changed"}
    | {"control_request", "control_response", "control_cancel_request"}
    | {"can_use_tool", "hook_callback", "elicitation"}
)
# Each becomes a notice, if it has news.
NEWS = frozenset(
    {"api_retry", "rate_limit_event", "auth_status", "informational", "notification"}
    | {"model_fallback", "model_refusal_fallback", "model_refusal_no_fallback"}
    | {"hook_response", "plugin_install", "local_command_output", "session_writes_lost"}
)
QUIET = {
    "keep_alive": "says nothing",
    "tool_progress": "the page times a running call itself",
    "thinking_tokens": "the page times a turn itself",
    "session_state_changed": "turns and background tasks say the same",
    "hook_started": "only a hook's failure is news",
    "hook_progress": "only a hook's failure is news",
    "task_progress": "a subagent's calls are shown",
    "task_updated": "the list of background tasks says the same",
    "tool_use_summary": "the calls themselves are shown",
    "permission_denied": "the call's result gives the cause",
    "memory_recall": "is context for the model",
    "active_goal": "/goal reports in the conversation",
    "prompt_suggestion": "we ask for none",
    "control_request_progress": "is for side questions, and we ask none",
    "elicitation_complete": "follows a sign-in link, and we decline those",
    "files_persisted": "is for cloud sessions",
    "worker_shutting_down": "is for cloud sessions",
    "mirror_error": "is for a session store, and we give it none",
}
# Requests for what we never offer. They get an error, or Claude would wait for ever.
REFUSED = frozenset({"mcp_message", "request_user_dialog"})
# Requests that go only to Claude.
OURS_TO_ASK = frozenset(
    {"initialize", "interrupt", "stop_task", "set_model", "set_permission_mode"}
    | {"apply_flag_settings", "get_settings", "get_context_usage"}
    # We have no use for the rest.
    | {"background_tasks", "cancel_async_message", "file_suggestions", "get_binary_version"}
    | {"get_hooks_listing", "get_session_cost", "get_task_output", "get_usage", "list_models"}
    | {"list_permission_rules", "mcp_call", "mcp_read_resource", "mcp_reconnect", "mcp_status"}
    | {"mcp_set_servers", "mcp_toggle", "read_file", "register_repo_root", "reload_output_styles"}
    | {"reload_plugins", "reload_skills", "rename_session", "rewind_files", "seed_read_state"}
    | {"set_color", "set_has_subscribers", "set_max_thinking_tokens", "update_settings"}
)
