"""Claude Code, driven over its stream-json protocol."""

from orca_web.platform.english import _
from sessions_app.providers import files
from sessions_app.providers.claude import history, installation, options, sandbox
from sessions_app.providers.claude.adapter import ClaudeAdapter
from sessions_app.providers.contract import AgentProtocol

CLAUDE = AgentProtocol(
    name="claude",
    label="Claude Code",
    adapter=ClaudeAdapter,
    sign_in_command=lambda launch: [*launch.command, "auth", "login"],
    usual_program="claude",
    packaged_program=lambda: files.packaged_program("claude_agent_sdk", "_bundled", "claude"),
    how_to_install=_("Install it"),
    oldest_version=(2, 1, 248),
    how_to_upgrade=_("Upgrade it with `claude update`."),
    home_variable="CLAUDE_CONFIG_DIR",
    is_signed_in=installation.is_signed_in,
    has_message=history.has_message,
    history=history.HISTORY,
    explain_exit=options.explain_exit,
    sandbox_needs=sandbox.sandbox_needs,
)
