"""Having signals reach a command in a sandbox, and not bubblewrap, which would end all at once."""

import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import psutil

from sessions_app.processes.process_tree import end_processes
from sessions_app.processes.sandbox import Sandbox

# Ctrl-C goes to bubblewrap too. So it is started deaf, and the command gets its hearing back.
DEAF = ["/bin/sh", "-c", 'trap "" INT QUIT TERM; exec "$@"', "orca"]
HEAR = """
import _signal as s, os, sys
for each in (s.SIGINT, s.SIGQUIT, s.SIGTERM, s.SIGPIPE, s.SIGXFSZ):
    s.signal(each, s.SIG_DFL)
try:
    os.execvp(sys.argv[1], sys.argv[1:])
except OSError as error:
    print(f"{sys.argv[1]} cannot be run in the sandbox: {error.strerror}", file=sys.stderr)
    sys.exit(127)
"""


def with_python(sandbox: Sandbox, script: str) -> tuple[Sandbox, list[str]]:
    """One that shows our own Python, and the arguments that run the script there."""
    python = Path(sys.executable).resolve()
    shown = {*sandbox.toolchains, python.parent, Path(sys.base_prefix, "lib")}
    return replace(sandbox, toolchains=shown), [str(python), "-IS", "-c", script]


def terminal_arguments(sandbox: Sandbox) -> list[str]:
    """To go before the command's own."""
    sandbox, hearing = with_python(sandbox, HEAR)
    return [*DEAF, *sandbox.arguments(), *hearing]


def end_inside(bubblewrap: int, grace: float) -> None:
    """bubblewrap is left frozen, to be killed: it would take the rest along with the command."""
    with suppress(psutil.Error):
        outer = psutil.Process(bubblewrap)
        outer.suspend()
        inside = {each for init in outer.children() for each in init.children(recursive=True)}
        end_processes(inside, grace)


def signal_command(bubblewrap: int, signal: int) -> None:
    """The command is the eldest child of bubblewrap's own child. Orphans are its siblings."""
    with suppress(psutil.Error, ValueError):
        inside = [
            each for init in psutil.Process(bubblewrap).children() for each in init.children()
        ]
        min(inside, key=lambda each: (each.create_time(), each.pid)).send_signal(signal)
