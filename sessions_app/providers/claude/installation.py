"""Claude Code as it lies on this machine: its program, its sign-in and its transcripts."""

import glob
import json
import os
import shutil
import subprocess
from importlib.util import find_spec
from pathlib import Path

from sessions_app.providers.contract import AgentMissing, Environment

SIGN_IN_CHECK_SECONDS = 30


def locate(configured: str, environment: Environment) -> Path:
    search_path = environment.get("PATH", "")
    if configured:
        # Path would drop a leading "./", and so turn a relative path into a name to search for.
        found = shutil.which(os.path.expanduser(configured), path=search_path)  # noqa: PTH111
        if found is None:
            raise AgentMissing(
                f"ORCA_CLAUDE_PATH is set to {configured}, but no executable was found there. "
                "Correct the setting, or remove it to let Orca find Claude Code."
            )
    else:
        found = shutil.which("claude", path=search_path) or _packaged_program()
        if found is None:
            raise AgentMissing(
                "Claude Code was found neither on PATH nor in the claude-agent-sdk package. "
                "Install it, or set ORCA_CLAUDE_PATH to the program."
            )
    return Path(found).absolute()  # it will be started from another folder


def _packaged_program() -> str | None:
    package = find_spec("claude_agent_sdk")
    if package is None or package.origin is None:
        return None
    return shutil.which("claude", path=Path(package.origin).with_name("_bundled"))


def is_signed_in(program: Path, environment: Environment) -> bool:
    try:
        status = subprocess.run(
            [program, "auth", "status"],
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=SIGN_IN_CHECK_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired):
        return False
    return status.returncode == 0


def has_message(conversation_id: str, message_id: str, environment: Environment) -> bool:
    home = Path(environment.get("HOME") or Path.home())
    projects = Path(environment.get("CLAUDE_CONFIG_DIR") or home / ".claude") / "projects"
    transcripts = projects.glob(f"*/{glob.escape(conversation_id)}.jsonl")
    return any(_holds(transcript, message_id) for transcript in transcripts)


def _holds(transcript: Path, message_id: str) -> bool:
    try:
        with transcript.open(encoding="utf-8", errors="replace") as lines:
            return any(message_id in line and _records(line, message_id) for line in lines)
    except OSError:
        return False


def _records(line: str, message_id: str) -> bool:
    try:
        entry = json.loads(line)
    except ValueError:  # a kill can cut the last line short
        return False
    match entry:
        case {"type": "user"}:  # messages that waited together are stored as one
            return message_id in (entry.get("uuid"), *entry.get("mergedSendUuids", ()))
        case {"attachment": {"source_uuid": str(found)}}:  # one that joined a running turn
            return found == message_id
    return False
