"""Following one terminal through tmux's control mode.

In that mode tmux passes a program's output on as it is, so scrolling and selecting are the
browser's own.
"""

import asyncio
import re
import socket
import subprocess
from collections.abc import AsyncIterator, Awaitable, Iterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial

from sessions_app.processes import tmux_screen
from sessions_app.processes.threads import on_own_thread
from sessions_app.processes.tmux import Tmux
from sessions_app.processes.tmux_screen import Screen

READ_BYTES = 16 * 1024
KEYS_PER_COMMAND = 200
BEHIND_AFTER = 2  # seconds
FOLDER = b"orca-folder,"


@dataclass(frozen=True)
class Resized:
    columns: int
    rows: int


@dataclass(frozen=True)
class Folder:
    """That of the program in front."""

    path: bytes


class FellBehind:
    """Another client has read far ahead, so tmux sends no more until we ask for the screen."""


News = bytes | Screen | Resized | Folder | FellBehind


class TmuxClient:
    def __init__(self, lines: asyncio.StreamReader, commands: asyncio.StreamWriter) -> None:
        self._lines, self._commands = lines, commands
        self._pane = b""
        self._unfinished = b""
        self._guard = b""  # the last line of the reply that is being read
        self._reply: list[bytes] = []
        self._of_screen: list[list[bytes]] = []

    async def greet(self) -> bool:
        """Returns whether there is such a terminal."""
        while line := await _unless_reset(self._lines.readline()):
            if line.startswith(b"%session-changed"):
                self._say(b"display -p 'pane #{pane_id}'")
            elif line.startswith(b"pane %"):
                self._pane = line.split()[1]
                return True
        return False

    def type(self, keys: bytes) -> None:
        for start in range(0, len(keys), KEYS_PER_COMMAND):
            self._say(b"send-keys -H " + keys[start : start + KEYS_PER_COMMAND].hex(" ").encode())

    def resize(self, columns: int, rows: int) -> None:
        self._say(b"resize-window -x %d -y %d" % (columns, rows))

    def pause(self) -> None:
        """The program then runs on without us."""
        self._say(b"refresh-client -A '%s:pause'" % self._pane)

    def ask_for_screen(self, *, scrollback: bool) -> None:
        """On one line, so that no output falls between the screen and what follows it."""
        resume = b"refresh-client -A '%s:continue'" % self._pane
        self._say(b" ; ".join([resume, *tmux_screen.questions(scrollback=scrollback)]))

    def ask_for_folder(self) -> None:
        self._say(b"display -p '%s#{pane_current_path}'" % FOLDER)

    async def news(self) -> AsyncIterator[News]:
        while read := await _unless_reset(self._lines.read(READ_BYTES)):
            *lines, self._unfinished = (self._unfinished + read).split(b"\n")
            output = b""
            for news in self._interpret(lines):
                if isinstance(news, bytes):
                    output += news
                    continue
                if output:
                    yield output
                output = b""
                yield news
            if output:
                yield output

    def _interpret(self, lines: list[bytes]) -> Iterator[News]:
        for line in lines:
            if self._guard:
                if line not in (b"%end" + self._guard, b"%error" + self._guard):
                    self._reply.append(line)
                elif answer := self._end_reply():
                    yield answer
            elif line.startswith(b"%extended-output "):
                yield tmux_screen.unescaped(line.partition(b" : ")[2])
            elif line.startswith(b"%begin "):
                self._guard = line.removeprefix(b"%begin")
            elif line.startswith(b"%pause "):
                yield FellBehind()
            elif size := re.match(rb"%layout-change \S+ \w+,(\d+)x(\d+)", line):
                yield Resized(int(size[1]), int(size[2]))

    def _end_reply(self) -> Screen | Folder | None:
        reply, self._reply, self._guard = self._reply, [], b""
        if self._of_screen or tmux_screen.is_first_reply(reply):
            self._of_screen.append(reply)
        elif reply and reply[0].startswith(FOLDER):
            return Folder(reply[0].removeprefix(FOLDER))
        if len(self._of_screen) < tmux_screen.REPLIES:
            return None
        replies, self._of_screen = self._of_screen, []
        return tmux_screen.screen_from(*replies)

    def _say(self, command: bytes) -> None:
        if not self._commands.is_closing():
            self._commands.write(command + b"\n")


async def _unless_reset(reading: Awaitable[bytes]) -> bytes:
    """A client that leaves with commands unread resets its socket."""
    with suppress(ConnectionError):
        return await reading
    return b""


@asynccontextmanager
async def attached(tmux: Tmux, name: str, mark: str) -> AsyncIterator[TmuxClient | None]:
    """None if there is no such terminal. The client's own process bears the mark."""
    attach = ("-N", "-C", "attach", "-f", f"pause-after={BEHIND_AFTER}", "-t", f"={name}")
    ours, theirs = socket.socketpair()
    child = None
    lines, commands = await asyncio.open_connection(sock=ours)
    try:
        with theirs, await asyncio.to_thread(tmux.take_turn):
            child = subprocess.Popen(  # noqa: ASYNC220 - it returns at once
                [*tmux.argv, *attach],
                cwd=tmux.socket.parent,
                env={**tmux.environment, mark: "1"},
                stdin=theirs.fileno(),
                stdout=theirs.fileno(),
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
            theirs.close()
            client = TmuxClient(lines, commands)
            is_there = await client.greet()
        yield client if is_there else None
    finally:
        # Open until then, or the client would leave out of its turn.
        keeping = ours.dup()
        commands.transport.abort()
        await on_own_thread(partial(_detach, tmux, child, keeping))


def _detach(tmux: Tmux, child: subprocess.Popen[bytes] | None, keeping: socket.socket) -> None:
    with keeping, tmux.take_turn():
        if child:
            child.kill()  # asked nicely, it would wait for its output to be read
            child.wait()
