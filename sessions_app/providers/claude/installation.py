"""Claude Code as it lies on this machine: its sign-in and its transcripts."""

import glob
import subprocess

from sessions_app.providers import files
from sessions_app.providers.contract import Environment, Launch

SIGN_IN_CHECK_SECONDS = 30


def is_signed_in(launch: Launch) -> bool:
    try:
        status = subprocess.run(
            [*launch.command, "auth", "status"],
            env=launch.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=SIGN_IN_CHECK_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired):
        return False
    return status.returncode == 0


def has_message(conversation_id: str, message_id: str, environment: Environment) -> bool:
    def records_it(entry: object) -> bool:
        match entry:
            case {"type": "user", "mergedSendUuids": list(merged)} if message_id in merged:
                return True  # messages that waited together are stored as one
            case {"type": "user", "uuid": str(found)}:
                return found == message_id
            case {"attachment": {"source_uuid": str(found)}}:  # one that joined a running turn
                return found == message_id
        return False

    home = files.agent_home(environment, "CLAUDE_CONFIG_DIR", ".claude")
    transcripts = home.glob(f"projects/*/{glob.escape(conversation_id)}.jsonl")
    return files.any_entry(transcripts, message_id, records_it)
