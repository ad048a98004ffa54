"""One page's view of one terminal.

The first byte of each piece says what it is; `static/js/terminal/connection.js` is the other end.

No program waits for a page. If the page is behind with drawing, or the output is more than anyone
could read, the page gets only the screen now and then, and the scrollback once things are calm.
"""

import asyncio
import math
import time
from uuid import UUID

from sessions_app.actions.provider.leases import worker_mark
from sessions_app.processes.tmux import EXITED, TmuxError
from sessions_app.processes.tmux_client import FellBehind, Folder, Resized, TmuxClient, attached
from sessions_app.processes.tmux_screen import Screen
from sessions_app.rules.terminals import LARGEST_PASTE, LARGEST_SIZE
from sessions_app.runtime.context import Context
from sessions_app.runtime.worker.chores import rest
from sessions_app.streams import Stream
from sessions_app.streams.racing import first_of

BURST_BYTES, BYTES_PER_SECOND = 200_000, 300_000
UNDRAWN_BYTES = 256 * 1024
PIECE_BYTES = 32 * 1024
SKIP_FOR, CALM_AFTER = 0.05, 0.4  # seconds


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
        self._allowance, self._allowed_at = 0.0, -math.inf
        self._behind, self._screen_came = asyncio.Event(), asyncio.Event()
        self._behind.set()
        self._paste = b""

    async def run(self) -> None:
        await first_of(self._obey(), self._relay(), self._keep_current())

    async def _obey(self) -> None:
        while piece := await self._stream.receive():
            match piece[:1], piece[1:]:
                case b"k", keys:
                    self._client.type(keys)
                case b"a", count if count.isdigit() and len(count) < 10:
                    self._undrawn = max(self._undrawn - int(count), 0)
                    self._drawn.set()
                case b"s", size:
                    self._resize(size)
                case b"f", _:
                    self._client.ask_for_folder()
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

    async def _keep_current(self) -> None:
        await self._drawn.wait()  # the page says its size, and then that it is ready
        while True:
            await self._send_screen(scrollback=True)
            await self._behind.wait()
            while self._behind.is_set():
                await asyncio.sleep(SKIP_FOR)
                await self._send_screen(scrollback=False)
                await rest(CALM_AFTER, self._behind)

    async def _send_screen(self, *, scrollback: bool) -> None:
        while self._undrawn >= UNDRAWN_BYTES:
            self._drawn.clear()
            await self._drawn.wait()
        self._behind.set()
        self._screen_came.clear()
        self._client.ask_for_screen(scrollback=scrollback)
        await self._screen_came.wait()

    async def _relay(self) -> None:
        async for news in self._client.news():
            match news:
                case Screen(columns, rows, drawing):
                    self._behind.clear()
                    await self._stream.send(b"s%dx%d" % (columns, rows))
                    await self._draw(drawing)
                    self._screen_came.set()
                case Resized(columns, rows) if not self._behind.is_set():
                    await self._stream.send(b"s%dx%d" % (columns, rows))
                case Folder(path):
                    await self._stream.send(b"f" + path)
                case FellBehind():
                    self._behind.set()
                case bytes(output) if not self._behind.is_set():
                    await self._pass_on(output)

    async def _pass_on(self, output: bytes) -> None:
        if EXITED.encode() in output:
            self._context.terminals_changed()
        if self._undrawn < UNDRAWN_BYTES and self._may_send(len(output)):
            await self._draw(output)
        else:
            self._behind.set()
            self._client.pause()

    def _may_send(self, size: int) -> bool:
        now = time.monotonic()
        earned = (now - self._allowed_at) * BYTES_PER_SECOND
        self._allowance, self._allowed_at = min(self._allowance + earned, BURST_BYTES), now
        self._allowance = max(self._allowance - size, 0)
        return self._allowance > 0

    async def _draw(self, output: bytes) -> None:
        self._undrawn += len(output)
        for start in range(0, len(output), PIECE_BYTES):
            await self._stream.send(b"o" + output[start : start + PIECE_BYTES])
