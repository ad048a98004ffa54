"""One provider process: JSON lines in and out, and exactly one `Exit` at the end.

The pipes are ours rather than asyncio's, for two reasons. Its `wait` also waits for the pipes,
which a grandchild may keep open for ever. And by keeping the reading end of the child's input,
we can tell after its death which of our bytes it never read.
"""

import asyncio
import json
import logging
import os
import re
import signal
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from orca_web.platform.english import _
from orca_web.platform.text import storable, without_escapes
from sessions_app.processes.launcher import Child, Command
from sessions_app.processes.offspring import OFFSPRING
from sessions_app.processes.sandbox_signals import signal_command
from sessions_app.processes.threads import on_own_thread

logger = logging.getLogger(__name__)

LONGEST_FRAME = 64 * 1024 * 1024
STDERR_KEPT = 16_000  # bytes
MAY_BE_UNSTORABLE = re.compile(rb"\\u0000|\\u[dD]|\x00")

Frame = dict[str, Any]


@dataclass(frozen=True)
class Exit:
    how: str  # the exit code or signal, or what made us end it
    stderr: str
    bytes_read: int  # of those we wrote


class ProviderProcess:
    def __init__(self, deliver: Callable[[Frame | Exit], Awaitable[None]]) -> None:
        self._deliver = deliver
        self._stderr = b""
        self._fault = ""
        self._errands: set[asyncio.Task[None]] = set()
        self.bytes_written = 0

    async def spawn(self, command: Command) -> None:
        """Raises OSError if the program cannot be run, and then leaves nothing open."""
        (self._input_left, stdin), (stdout, out), (stderr, err) = os.pipe(), os.pipe(), os.pipe()
        try:
            self._child = Child(command, self._input_left, out, err)
        except BaseException:
            for end in (self._input_left, stdin, stdout, stderr):
                os.close(end)
            raise
        finally:
            os.close(out)
            os.close(err)
        self.root, self._sandboxed = self._child.root, command.sandbox is not None
        self._status = on_own_thread(self._child.process.wait)
        loop = asyncio.get_running_loop()
        self._input, _protocol = await loop.connect_write_pipe(
            asyncio.Protocol, os.fdopen(stdin, "wb", 0)
        )
        self._watching = asyncio.create_task(self._watch(stdout, stderr))

    @property
    def exited(self) -> bool:
        return self._status.done()

    def write(self, frame: Frame) -> None:
        """Never blocks, even if the child is frozen."""
        if not self._input.is_closing():
            line = json.dumps(frame).encode() + b"\n"
            self.bytes_written += len(line)
            self._input.write(line)

    def run_errand(self, do: Callable[[], Frame]) -> None:
        """Never blocks. Its frame arrives like one of the child's, unless the child has ended."""

        async def run() -> None:
            frame = await on_own_thread(do)
            if not self.exited:
                await self._deliver(frame)

        self._errands.add(task := asyncio.create_task(run()))
        task.add_done_callback(self._errands.discard)

    async def end(self, end_of_input_grace: float, sigterm_grace: float) -> None:
        OFFSPRING.look()  # while its latest commands still have a parent
        self._input.close()
        for grace, push in ((end_of_input_grace, signal.SIGTERM), (sigterm_grace, signal.SIGKILL)):
            await asyncio.wait([self._status], timeout=grace)
            if self._sandboxed and push == signal.SIGTERM and not self.exited:
                await asyncio.to_thread(signal_command, self.root.pid, push)
            else:
                self._child.process.send_signal(push)

    async def _watch(self, stdout: int, stderr: int) -> None:
        (frames, frames_pipe), (errors, errors_pipe) = await _reader(stdout), await _reader(stderr)
        reading = [
            asyncio.create_task(self._read_frames(frames)),
            asyncio.create_task(self._read_errors(errors)),
        ]
        code = await self._status
        await self._end_descendants()
        bytes_read = self.bytes_written - self._take_back_input()
        # Whatever the child wrote is in the pipes by now. Only an escaped process could add more.
        await asyncio.wait(reading, timeout=0.3)
        frames_pipe.close()
        errors_pipe.close()
        await asyncio.wait(reading)
        stderr_text = storable(without_escapes(self._stderr.decode(errors="replace")))
        how = self._fault or _describe(code, self._sandboxed)
        await self._deliver(Exit(how, stderr_text, bytes_read))

    async def _end_descendants(self) -> None:
        """Waits out a shortage of files or threads: giving up would leave the exit unreported."""
        while True:
            try:
                await on_own_thread(self._child.end)
                return
            except (OSError, RuntimeError) as error:
                logger.warning("Could not look for what a provider left; trying again: %s", error)
                await asyncio.sleep(0.5)

    def _take_back_input(self) -> int:
        unread = self._input.get_write_buffer_size()
        if unread or not self._input.is_closing():
            self._input.abort()
        os.set_blocking(self._input_left, False)
        with os.fdopen(self._input_left, "rb", 0) as pipe:
            return unread + len(pipe.readall() or b"")

    async def _read_frames(self, stream: asyncio.StreamReader) -> None:
        try:
            while line := await stream.readline():
                if frame := _parse(line):
                    await self._deliver(frame)
                elif not line.startswith(b"{"):  # a frame cut short explains nothing
                    self._keep_diagnostic(line)
        except ValueError:
            self._fault = _("it sent a frame over the limit of 64 MB, so we ended it")
            self._child.process.kill()

    async def _read_errors(self, stream: asyncio.StreamReader) -> None:
        while chunk := await stream.read(STDERR_KEPT):
            self._keep_diagnostic(chunk)

    def _keep_diagnostic(self, text: bytes) -> None:
        self._stderr = (self._stderr + text[-STDERR_KEPT:])[-STDERR_KEPT:]


async def _reader(end: int) -> tuple[asyncio.StreamReader, asyncio.ReadTransport]:
    stream = asyncio.StreamReader(limit=LONGEST_FRAME)
    pipe, _protocol = await asyncio.get_running_loop().connect_read_pipe(
        lambda: asyncio.StreamReaderProtocol(stream), os.fdopen(end, "rb", 0)
    )
    return stream, pipe


def _parse(line: bytes) -> Frame | None:
    with suppress(ValueError, RecursionError):
        text = line.decode(errors="replace")
        frame = json.loads(text, strict=False, parse_constant=lambda _name: None)
        if isinstance(frame, dict):
            return storable(frame) if MAY_BE_UNSTORABLE.search(line) else frame
    logger.info("Skipped a line of %d bytes that is not a frame.", len(line))
    return None


def _describe(code: int, sandboxed: bool) -> str:
    names = {member.value: member.name for member in signal.Signals}
    if sandboxed and code - 128 in names:  # bubblewrap tells of both in the same way
        words = _("killed by %(signal)s, or exit code %(code)d")
        return words % {"signal": names[code - 128], "code": code}
    if code >= 0:
        return _("exit code %(code)d") % {"code": code}
    return _("killed by %(signal)s") % {"signal": names.get(-code, -code)}
