"""Trying what Sandbox mode needs beyond a check: a loopback to enter, and a mount for git."""

import os
import signal
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from sessions_app.git.links import links_trouble
from sessions_app.processes.loopback import Loopback
from sessions_app.processes.sandbox import Sandbox
from sessions_app.processes.sandbox_remedies import explain, missing


def loopback_trouble() -> str:
    """Empty if that works here."""
    if lacking := missing("bwrap", "nsenter"):
        return lacking
    try:
        with tempfile.TemporaryDirectory(prefix="orca-trial-") as folder:
            return _try_in(Path(folder)) or links_trouble()
    except OSError as error:
        return str(error)


def _try_in(folder: Path) -> str:
    files, scratch, loopback = folder / "files", folder / "scratch", Loopback(folder / "loopback")
    files.mkdir()
    scratch.mkdir()
    holder = loopback.start(os.environ)
    try:
        loopback.listen(0).close()
        sandbox = Sandbox(files, files, scratch, (), folder / "home", (), network=holder)
        trial = [*sandbox.arguments(), "/bin/sh", "-c", ":"]
        tried = subprocess.run(trial, capture_output=True, text=True, errors="replace", check=False)
    finally:
        with suppress(ProcessLookupError):
            os.kill(holder, signal.SIGKILL)
    return explain(tried.stderr) if tried.returncode else ""
