"""Codex, driven over the JSON-RPC protocol of `codex app-server`."""

import glob

from sessions_app.providers import files
from sessions_app.providers.codex.adapter import CodexAdapter
from sessions_app.providers.contract import AgentProtocol, Environment


def has_message(thread_id: str, message_id: str, environment: Environment) -> bool:
    def records_it(entry: object) -> bool:
        match entry:
            case {"payload": {"item": {"client_id": found}} | {"client_id": found}}:
                return bool(found == message_id)
        return False

    home = files.agent_home(environment, "CODEX_HOME", ".codex")
    rollouts = home.glob(f"sessions/*/*/*/rollout-*{glob.escape(thread_id)}*.jsonl")
    return files.any_entry(rollouts, message_id, records_it)


CODEX = AgentProtocol(
    name="codex",
    label="Codex",
    adapter=CodexAdapter,
    sign_in_command=lambda launch: [*launch.command, "login"],
    usual_program="codex",
    packaged_program=lambda: files.packaged_program("codex_cli_bin", "bin", "codex"),
    how_to_install="Install it with `npm install -g @openai/codex`",
    has_message=has_message,
    first_start_alone=True,
)
