"""The process of one git or `gh`, which nobody is there to answer."""

import os
import selectors
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import IO

from orca_web.platform.english import _
from orca_web.platform.environment import without_ours
from sessions_app.git.errors import GitError, stopped

READ_SECONDS = 60
LONGEST_REASON = 4000  # characters; a hook may print without end
ASK_EVERY, TIME_TO_CLEAN_UP = 0.2, 2  # seconds

Stop = Callable[[], bool]  # whether the user has cancelled

# Set when we are started from a hook or an alias. They would aim git at another repository.
AMBIENT_VARIABLES = {
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_CEILING_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_CONFIG_PARAMETERS",
    "GIT_DIR",
    "GIT_GRAFT_FILE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
}

UNATTENDED = {
    "GCM_INTERACTIVE": "never",
    "GIT_ASKPASS": "",
    "GIT_EDITOR": "false",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_TERMINAL_PROMPT": "0",
    "SSH_ASKPASS_REQUIRE": "never",
}
NOT_INSTALLED = {
    "git": _("Git is not installed, or not on PATH. Install git 2.38 or newer."),
    "gh": _("Pull requests need GitHub's `gh`. Install it, and run `gh auth login`."),
}


def unattended_environment() -> dict[str, str]:
    inherited = without_ours(os.environ)
    return {name: inherited[name] for name in inherited.keys() - AMBIENT_VARIABLES} | UNATTENDED


def run_process(
    command: list[str],
    environment: dict[str, str],
    seconds: float,
    stdin: str | IO[bytes] = "",
    folder: str | None = None,
    stop: Stop | None = None,
    must_finish: bool = False,
    enough_bytes: int | None = None,
) -> subprocess.CompletedProcess[str]:
    # A file and not a pipe, which a server started by a hook would hold open for ever.
    with ExitStack() as files:
        errors, given = (files.enter_context(tempfile.TemporaryFile()) for _ in range(2))
        # If we are killed, printing to a pipe would kill git too, in the middle of a merge.
        printed = files.enter_context(tempfile.TemporaryFile()) if must_finish else None
        if isinstance(stdin, str):
            given.write(os.fsencode(stdin))
            given.seek(0)
        try:
            process = subprocess.Popen(
                command,
                cwd=folder,
                env=environment,
                stdin=given if isinstance(stdin, str) else stdin,
                stdout=printed or subprocess.PIPE,
                stderr=errors,
                start_new_session=True,  # leaves no terminal for ssh or a hook to prompt on
            )
        except FileNotFoundError:
            raise GitError(f"{command[0]}_missing", NOT_INSTALLED[command[0]]) from None
        except (OSError, ValueError) as error:
            raise GitError(
                "git_not_started", _("Git could not be started: %(cause)s.") % {"cause": error}
            ) from None
        with process:
            if not enough_bytes:
                output = _output_of(process, seconds, stop)
            elif len(output := _beginning_of(process, seconds, enough_bytes)) >= enough_bytes:
                process.kill()
                return subprocess.CompletedProcess(command, 0, os.fsdecode(output), "")
        if printed:
            printed.seek(0)
            output = printed.read()
        errors.seek(0)
        reason = errors.read().decode(errors="replace").replace("\0", "").strip()
    return subprocess.CompletedProcess(
        command, process.returncode, os.fsdecode(output), reason[-LONGEST_REASON:]
    )


def _output_of(process: subprocess.Popen[bytes], seconds: float, stop: Stop | None) -> bytes:
    deadline = time.monotonic() + seconds
    while True:
        with suppress(subprocess.TimeoutExpired):
            return process.communicate(timeout=ASK_EVERY if stop else seconds)[0]
        if stop and stop():
            _end(process)
            raise stopped()
        if not stop or time.monotonic() > deadline:
            _end(process)
            raise _timed_out(seconds)


def _beginning_of(process: subprocess.Popen[bytes], seconds: float, enough: int) -> bytes:
    assert process.stdout
    output, deadline = b"", time.monotonic() + seconds
    with selectors.DefaultSelector() as selector:
        selector.register(process.stdout, selectors.EVENT_READ)
        while selector.select(deadline - time.monotonic()):
            output += (more := os.read(process.stdout.fileno(), enough))
            if not more or len(output) >= enough:
                return output
    _end(process)
    raise _timed_out(seconds)


def _timed_out(seconds: float) -> GitError:
    return GitError(
        "git_timed_out",
        _(
            "Git did not finish within %(seconds)s seconds. Look for a hook that hangs or a "
            "drive that does not answer."
        )
        % {"seconds": f"{seconds:g}"},
    )


def _end(process: subprocess.Popen[bytes]) -> None:
    """As Ctrl-C would at first, so that git drops its locks and a hook puts back what it hid."""
    with suppress(ProcessLookupError, PermissionError):  # the whole group has ended
        for how in (signal.SIGINT, signal.SIGTERM):
            os.killpg(process.pid, how)
            deadline = time.monotonic() + TIME_TO_CLEAN_UP
            while time.monotonic() < deadline:
                time.sleep(0.02)
                process.poll()
                os.killpg(process.pid, 0)
        os.killpg(process.pid, signal.SIGKILL)
