"""One page's view of one terminal.

The first byte of each piece says what it is; `static/js/terminal/connection.js` is the other end.
The page acknowledges output once it is drawn, and the program waits for that. But it does not
wait for a page that has stopped reading: that page gets the whole screen when it is back.
"""

import asyncio
from uuid import UUID

from sessions_app.actions.provider.leases import worker_mark
from sessions_app.processes.tmux import EXITED, TmuxError
from sessions_app.processes.tmux_client import FellBehind, Resized, TmuxClient, attached
from sessions_app.processes.tmux_screen import Screen
from sessions_app.rules.terminals import LARGEST_PASTE, LARGEST_SIZE
from sessions_app.runtime.context import Context
from sessions_app.streams import Stream

UNDRAWN_BYTES = 64 * 1024  # more would only delay what a Ctrl-C brings
PIECE_BYTES = 32 * 1024
STALLED_AFTER = 1  # seconds


async def serve(context: Context, stream: Stream, terminal: str) -> None:
    name, mark = UUID(terminal).hex, worker_mark(context.worker_id) + "tmux"
    async with attached(context.tmux, name, mark) as client:
        if client:
            await _View(context, stream, name, client).run()
        else:
            await stream.send(b"x")
    context.terminals_changed()


class _View:
    def __init__(self, context: Context, stream: Stream, name: str, client: TmuxClient) -> None:
        self._context, self._stream, self._name, self._client = context, stream, name, client
        self._undrawn, self._drawn = 0, asyncio.Event()
        self._is_current = self._screen_is_coming = False
        self._paste = b""

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            both = [tasks.create_task(self._obey()), tasks.create_task(self._relay())]
            await asyncio.wait(both, return_when=asyncio.FIRST_COMPLETED)
            for task in both:
                task.cancel()

    async def _obey(self) -> None:
        while piece := await self._stream.receive():
            match piece[:1], piece[1:]:
                case b"k", keys:
                    self._client.type(keys)
                case b"a", count if count.isdigit() and len(count) < 10:
                    self._undrawn = max(self._undrawn - int(count), 0)
                    self._drawn.set()
                    self._catch_up()
                case b"s", size:
                    self._resize(size)
                case b"p", part:
                    self._paste = (self._paste + part)[:LARGEST_PASTE]
                case b"P", _:
                    await self._finish_paste()

    def _resize(self, size: bytes) -> None:
        columns, _, rows = size[:12].partition(b"x")
        if columns.isdigit() and rows.isdigit():
            self._client.resize(*(min(max(int(n), 2), LARGEST_SIZE) for n in (columns, rows)))

    async def _finish_paste(self) -> None:
        text, self._paste = self._paste, b""
        try:
            await asyncio.to_thread(self._context.tmux.paste, self._name, text)
        except TmuxError:  # it has just been closed, and `_relay` is about to learn so
            return

    def _catch_up(self) -> None:
        if not (self._is_current or self._screen_is_coming or self._undrawn):
            self._screen_is_coming = True
            self._client.ask_for_screen()

    async def _relay(self) -> None:
        async for news in self._client.news():
            match news:
                case Screen(columns, rows, drawing):
                    self._is_current, self._screen_is_coming = True, False
                    await self._stream.send(b"s%dx%d" % (columns, rows))
                    await self._draw(drawing)
                case Resized(columns, rows) if self._is_current:
                    await self._stream.send(b"s%dx%d" % (columns, rows))
                case FellBehind():
                    self._is_current = False
                    self._catch_up()
                case bytes(output) if self._is_current:
                    await self._pass_on(output)

    async def _pass_on(self, output: bytes) -> None:
        if EXITED.encode() in output:
            self._context.terminals_changed()
        try:
            while self._undrawn >= UNDRAWN_BYTES:
                self._drawn.clear()
                async with asyncio.timeout(STALLED_AFTER):
                    await self._drawn.wait()
        except TimeoutError:
            self._is_current = False
            self._client.pause()
        else:
            await self._draw(output)

    async def _draw(self, output: bytes) -> None:
        self._undrawn += len(output)
        for start in range(0, len(output), PIECE_BYTES):
            await self._stream.send(b"o" + output[start : start + PIECE_BYTES])
