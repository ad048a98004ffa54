"""Our permission modes as Codex's sandbox profiles and approval policies."""

from pathlib import Path

from sessions_app.providers.contract import Json, Launch
from sessions_app.providers.events import PermissionMode

WORKTREE_PROFILE = "orca-worktree"
# Unlike "on-request", this also asks when the sandbox has refused a command.
ASK_TO_LEAVE_SANDBOX = {
    "granular": dict.fromkeys(
        ["sandbox_approval", "rules", "skill_approval", "request_permissions", "mcp_elicitations"],
        True,
    )
}
MODES: dict[PermissionMode, tuple[str, Json | str]] = {
    "plan": (":read-only", "never"),
    "ask": (":read-only", ASK_TO_LEAVE_SANDBOX),
    "edits": (WORKTREE_PROFILE, ASK_TO_LEAVE_SANDBOX),
    "full": (":danger-full-access", "never"),
}


def permissions(mode: PermissionMode) -> Json:
    profile, policy = MODES[mode]
    # The user's configuration may hand approvals to a model.
    return {"permissions": profile, "approvalPolicy": policy, "approvalsReviewer": "user"}


def thread_config(launch: Launch, users_config: Json) -> Json:
    """Codex forgets this with the process, so a resume needs it again."""
    filesystem = _for_commits(launch.git_folder) if launch.git_folder else {}
    config: Json = {
        f"permissions.{WORKTREE_PROFILE}": {"extends": ":workspace", "filesystem": filesystem},
        "default_permissions": ":read-only",
        "tools.update_plan.enabled": True,
    }
    if not users_config.get("model_reasoning_summary"):
        config["model_reasoning_summary"] = "auto"
    if launch.secret_names:
        excluded = (users_config.get("shell_environment_policy") or {}).get("exclude") or []
        config["shell_environment_policy.exclude"] = [*excluded, *launch.secret_names]
    return config


def _for_commits(own: Path) -> dict[str, str]:
    """What a commit writes, and nothing that could lead git to another config or other hooks."""
    shared = own.parent.parent
    writable = [own, *(shared / name for name in ("objects", "refs", "logs", "reftable"))]
    # The shared folder is named too, as the sandbox would open it if it lay under /tmp.
    kept = [shared, *(own / n for n in ("commondir", "gitdir", "config.worktree"))]
    # Codex holds the place of a missing path with a file, which would block new submodules.
    kept += filter(Path.is_dir, [own / "modules"])
    return dict.fromkeys(map(str, writable), "write") | dict.fromkeys(map(str, kept), "read")
