"""A short-lived Codex outside any sandbox, for what only Codex can do. It opens no thread."""

import json
import subprocess
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from orca_web.platform.english import _
from sessions_app.providers.contract import Environment, Json
from sessions_app.providers.rpc import CLIENT

# Long, since a kill in the middle of a refresh would lose the new refresh token.
PATIENCE = 60  # seconds
QUIET = ("-c", "features.plugins=false", "-c", "features.apps=false")

Ask = Callable[[str, Json], Json]


@contextmanager
def codex_aside(command: Sequence[str], environment: Environment) -> Iterator[Ask]:
    """It blocks. Raises OSError if Codex fails."""
    process = subprocess.Popen(
        [*command, *QUIET, "app-server"],
        cwd=Path("/"),  # where no project's settings are
        env=environment,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    )
    numbers, watchdog = count(), threading.Timer(PATIENCE, process.kill)

    def ask(method: str, params: Json) -> Json:
        assert process.stdin
        assert process.stdout
        number = next(numbers)
        request = json.dumps({"id": number, "method": method, "params": params})
        process.stdin.write(f"{request}\n".encode())
        process.stdin.flush()
        for line in process.stdout:
            with suppress(ValueError):
                match json.loads(line):
                    case {"id": int(answered), "result": dict(result)} if answered == number:
                        return result
                    case {"error": {"message": str(words)}}:
                        raise OSError(words)
        raise OSError(_("Codex ended without an answer."))

    watchdog.daemon = True
    watchdog.start()
    try:
        with process:
            ask("initialize", {"clientInfo": CLIENT})
            yield ask
    finally:
        watchdog.cancel()
