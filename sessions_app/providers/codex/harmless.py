"""What of a rollout may leave Orca's sandbox: the conversation, and none of the thread's rights.

A Codex that resumes a thread takes its permissions, writable folders and plugins from the rollout.
In a sandbox those are wide, and the agent can edit them. So only what is listed here is kept.
"""

from pathlib import Path

from sessions_app.providers.contract import Json

SAID = (
    *("response_item", "compacted", "world_state", "token_usage_record"),
    *("inter_agent_communication", "inter_agent_communication_metadata"),
)
EVENTS = (
    *("task_started", "task_complete", "turn_aborted", "item_completed", "token_count"),
    *("user_message", "agent_message", "agent_reasoning", "context_compacted"),
)
OF_THE_THREAD = (
    *("timestamp", "originator", "cli_version", "source", "model_provider", "base_instructions"),
    *("history_mode", "multi_agent_version", "context_window", "git"),
    *("creator_user_id", "creator_account_id"),
)
OF_A_FORK = ("forked_from_id", "forked_from_ordinal_exclusive", "history_base")
OF_A_TURN = (
    *("turn_id", "root_turn_id", "model", "effort", "summary", "comp_hash"),
    *("collaboration_mode", "multi_agent_version"),
)
LEAST_RIGHTS = {"approval_policy": "on-request", "sandbox_policy": {"type": "read-only"}}


def first_entry(entry: Json, thread_id: str, folder: Path, *, forked: bool) -> Json | None:
    """A fork names the thread that it builds on, which is then carried into the sandbox."""
    match entry:
        case {"type": "session_meta", "payload": dict(about)}:
            kept = _only(about, *OF_THE_THREAD, *(OF_A_FORK if forked else ()))
            ours = {"session_id": thread_id, "id": thread_id, "cwd": str(folder)}
            return entry | {"payload": ours | kept}
    return None


def later_entry(entry: Json, folder: Path) -> Json | None:
    match entry:
        case {"type": "turn_context", "payload": dict(turn)}:
            kept = _only(turn, *OF_A_TURN) | LEAST_RIGHTS | {"cwd": str(folder)}
            return entry | {"payload": kept}
        case {"type": "event_msg", "payload": {"type": kind}} if kind in EVENTS:
            return entry
        case {"type": kind} if kind in SAID:
            return entry
    return None


def _only(fields: Json, *names: str) -> Json:
    return {name: fields[name] for name in names if name in fields}
