"""What a service's state is, and what to call a server that nobody has named."""

import re
import signal
from collections.abc import Sequence
from enum import StrEnum
from pathlib import PurePath

LOG_SHOWN = 20_000  # characters
# Not failures: the command finished, or the user pressed Ctrl-C in its log, or Orca itself ended.
QUIET_ENDS = (0, 128 + signal.SIGINT, None)
INTERPRETER = re.compile(r"(node|bun|deno|python|ruby|php|perl|java)[\d.]*", re.IGNORECASE)


class ServiceState(StrEnum):
    STARTING = "starting"
    RUNNING = "running"  # it listens
    STOPPED = "stopped"
    FAILED = "failed"


def name_of(command: Sequence[str]) -> str:
    """`vite` for `node node_modules/.bin/vite`. A program may have a title in place of all this."""
    words = [PurePath(word).name for word in command if not word.startswith("-")] or ["server"]
    runs_a_script = INTERPRETER.fullmatch(words[0]) and len(words) > 1
    if runs_a_script and re.fullmatch(r"[\w.@-]{1,40}", words[1]):
        return words[1]
    return words[0].partition(" ")[0][:40] or "server"
