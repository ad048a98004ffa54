"""Codex, driven over the JSON-RPC protocol of `codex app-server`."""

from orca_web.platform.english import _
from sessions_app.providers import files
from sessions_app.providers.codex import confinement, history, home
from sessions_app.providers.codex.adapter import CodexAdapter
from sessions_app.providers.contract import AgentProtocol

CODEX = AgentProtocol(
    name="codex",
    label="Codex",
    adapter=CodexAdapter,
    sign_in_command=lambda launch: [*launch.command, "login"],
    sign_in_with_code=("--device-auth",),
    usual_program="codex",
    packaged_program=lambda: files.packaged_program("codex_cli_bin", "bin", "codex"),
    how_to_install=_("Install it with `npm install -g @openai/codex`"),
    oldest_version=(0, 167, 0),
    how_to_upgrade=_("Upgrade it with `npm install -g @openai/codex`."),
    home_variable="CODEX_HOME",
    has_message=history.has_message,
    history=history.HISTORY,
    prepare=home.release_dead_lease,
    sandbox_needs=confinement.sandbox_needs,
    first_start_alone=True,
)
