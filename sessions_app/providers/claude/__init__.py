"""Claude Code, driven over its stream-json protocol."""

from sessions_app.providers.claude import installation
from sessions_app.providers.claude.adapter import ClaudeAdapter
from sessions_app.providers.contract import Agent

CLAUDE = Agent(
    name="claude",
    label="Claude",
    can_steer=True,
    adapter=ClaudeAdapter,
    locate=installation.locate,
    sign_in_arguments=("auth", "login"),
    is_signed_in=installation.is_signed_in,
    has_message=installation.has_message,
)
