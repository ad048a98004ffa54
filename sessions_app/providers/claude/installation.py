"""Whether Claude Code is signed in on this machine."""

import subprocess

from sessions_app.providers.claude.account import without_declined_key
from sessions_app.providers.contract import Launch

SIGN_IN_CHECK_SECONDS = 30


def is_signed_in(launch: Launch) -> bool:
    try:
        status = subprocess.run(
            [*launch.command, "auth", "status"],
            env=without_declined_key(launch.environment),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=SIGN_IN_CHECK_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired):
        return False
    return status.returncode == 0
