"""The real agents that tests run, cut off from the accounts and settings of whoever runs them."""

import os
from importlib.metadata import distribution
from pathlib import Path

CLAUDE_PROGRAM = Path(
    str(distribution("claude-agent-sdk").locate_file("claude_agent_sdk/_bundled/claude"))
)


def claude_environment(home: Path, model_url: str, *, signed_in: bool = True) -> dict[str, str]:
    """A whole environment, not additions to one. Claude keeps its transcripts under `home`."""
    (home / "tmp").mkdir(parents=True, exist_ok=True)
    environment = {
        "PATH": os.environ["PATH"],
        "HOME": str(home),
        "TMPDIR": str(home / "tmp"),
        "CLAUDE_CONFIG_DIR": str(home / ".claude"),
        "ANTHROPIC_BASE_URL": model_url,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "CLAUDE_CODE_MAX_RETRIES": "0",
        "DISABLE_AUTOUPDATER": "1",
        "DISABLE_ERROR_REPORTING": "1",
        "DISABLE_TELEMETRY": "1",
    }
    if signed_in:
        environment["ANTHROPIC_API_KEY"] = "dummy-key-for-the-scripted-model"
    return environment
