"""Which version of an agent a program is."""

import re
import subprocess
from collections.abc import Sequence
from contextlib import suppress

from sessions_app.providers.contract import Environment

ANSWER_WITHIN = 10  # seconds
# As in "2.1.358 (Claude Code)" and "codex-cli 0.167.0".
STATED = re.compile(r"^(?:[\w-]+ )?(\d+)\.(\d+)\.(\d+)", re.M)

Version = tuple[int, ...]


def version_of(command: Sequence[str], environment: Environment) -> Version | None:
    """None if it does not say, as a wrapper may not. A broken one will say why at its start."""
    with suppress(OSError, subprocess.TimeoutExpired):
        printed = subprocess.run(
            [*command, "--version"],
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=ANSWER_WITHIN,
        ).stdout
        if stated := STATED.search(printed.decode(errors="replace")):
            return tuple(map(int, stated.groups()))
    return None


def dotted(version: Version) -> str:
    return ".".join(map(str, version))
