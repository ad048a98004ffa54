"""The one place that starts an agent, a setup command or a check.

Each gets a session of its own, and a mark in its environment by which everything that it starts
can be found and ended. See `process_tree`.
"""

import os
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

from orca_web.platform.text import storable
from sessions_app.processes.offspring import OFFSPRING
from sessions_app.processes.process_tree import Root, end_tree
from sessions_app.processes.sandbox import Sandbox
from sessions_app.processes.sandbox_signals import end_inside

TAIL_BYTES = 20_000

Stream = int | IO[bytes]


@dataclass(frozen=True)
class Command:
    argv: Sequence[str]
    folder: Path
    environment: Mapping[str, str]
    mark: str
    sandbox: Sandbox | None = None
    descriptors: Sequence[int] = ()  # that it inherits


class Child:
    """Making one starts the command. It raises OSError if that cannot be done."""

    def __init__(
        self,
        command: Command,
        stdin: Stream,
        stdout: Stream,
        stderr: Stream,
        report: Sequence[int] = (),
    ) -> None:
        """`report` may hold a file descriptor, to which a sandbox writes how the command ended."""
        wrapper = command.sandbox.arguments(*report) if command.sandbox else []
        self.process = subprocess.Popen(
            [*wrapper, *command.argv],
            cwd=command.folder,
            env={**command.environment, "PWD": str(command.folder), command.mark: "1"},
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            pass_fds=[*command.descriptors, *(report if command.sandbox else ())],
            start_new_session=True,
        )
        self.root, self._mark = Root.of(self.process.pid), command.mark
        self._sandboxed = command.sandbox is not None
        OFFSPRING.follow(self._mark, self.root)

    def end(self, grace: float = 0) -> None:
        """Ends it and all that it started, with `grace` seconds between SIGTERM and SIGKILL."""
        if grace and self._sandboxed and self.process.poll() is None:
            end_inside(self.process.pid, grace)
            grace = 0
        end_tree(self._mark, [self.root, *OFFSPRING.roots(self._mark)], grace)
        self.process.wait()


class Output:
    """What a command prints. It goes to a file, so that the command never waits for a reader."""

    def __init__(self, redact: Callable[[str], str], folder: Path | None = None) -> None:
        self.file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self._redact = redact

    @property
    def size(self) -> int:
        return os.fstat(self.file.fileno()).st_size

    def read(self, size: int, start: int = 0) -> str:
        text = os.pread(self.file.fileno(), size, start).decode(errors="replace")
        return storable(self._redact(text))

    def tail(self) -> str:
        start = max(self.size - TAIL_BYTES, 0)
        text = self.read(TAIL_BYTES, start)
        if start:  # the cut could leave half a secret, which nothing would match
            return text.partition("\n")[2] or text[len(text) // 2 :]
        return text

    def clear(self) -> None:
        self.file.seek(0)
        self.file.truncate()

    def close(self) -> None:
        self.file.close()


def run(
    command: Command,
    stdout: Output,
    stderr: Output,
    should_stop: Callable[[int], bool],
    *,
    every: float,
    grace: float = 0,
) -> int | None:
    """Its exit status, or None if it was stopped. `should_stop` is asked with its pid."""
    with closing(Output(str)) as report:
        child = Child(command, subprocess.DEVNULL, stdout.file, stderr.file, [report.file.fileno()])
        try:
            while (status := child.process.poll()) is None and not should_stop(child.root.pid):
                with suppress(subprocess.TimeoutExpired):
                    child.process.wait(every)
        finally:
            child.end(grace)
        if status is None or not command.sandbox or '"exit-code"' in report.tail():
            return status
    # The sandbox itself failed. Layers need bubblewrap 0.11, and a kernel that allows them.
    if not command.sandbox.layered:
        raise OSError(stderr.tail().strip())
    stderr.clear()
    plain = replace(command, sandbox=replace(command.sandbox, layered=False))
    return run(plain, stdout, stderr, should_stop, every=every, grace=grace)
