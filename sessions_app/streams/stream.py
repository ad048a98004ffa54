"""One end of a stream. It delivers every byte in order, or else it breaks.

Frames are numbered, so a lost one is noticed. A sender may be only `WINDOW` bytes ahead of what
the other end has taken with `receive`, so nothing between them can pile up.
"""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from enum import IntEnum

WINDOW = 256 * 1024
CHUNK = 64 * 1024  # a `send` of up to this much arrives as one piece
OVERHEAD = 64  # counted for each piece, so that tiny ones fill the window too


class StreamBroken(Exception):
    """Its text says why, if the other end gave a reason."""


class Frame(IntEnum):
    CALL = 0  # to every worker of a host
    ANSWER = 1  # from each. The stream is opened with the first.
    OPEN = 2
    DATA = 3
    CREDIT = 4
    PING = 5
    END = 6
    BREAK = 7


class Stream:
    def __init__(self, post: Callable[[Frame, int, bytes], None]) -> None:
        self._post = post
        self._sent = self._heard = 0  # frames
        self._credit, self._taken = WINDOW, 0
        self._pieces: deque[bytes] = deque()
        self._changed = asyncio.Event()
        self._fault: str | None = None
        self.is_open = True
        self.heard_at = time.monotonic()

    async def send(self, data: bytes) -> None:
        """Waits while the other end is behind. Raises `StreamBroken` once that has gone."""
        for start in range(0, len(data), CHUNK):
            await self._until(lambda: self._credit > 0)
            if not self.is_open:
                raise StreamBroken(self._fault or "")
            piece = data[start : start + CHUNK]
            self._credit -= len(piece) + OVERHEAD
            self.post(Frame.DATA, piece)

    async def receive(self) -> bytes:
        """The next piece, or nothing once the other end has ended the stream."""
        await self._until(lambda: bool(self._pieces))
        if not self._pieces:
            if self._fault is not None:
                raise StreamBroken(self._fault)
            return b""
        piece = self._pieces.popleft()
        self._taken += len(piece) + OVERHEAD
        if self._taken >= WINDOW // 4:
            self.post(Frame.CREDIT, b"%d" % self._taken)
            self._taken = 0
        return piece

    def end(self) -> None:
        """The other end can still read what was sent."""
        self.post(Frame.END)
        self._close(None)

    def abort(self, reason: str = "") -> None:
        self.post(Frame.BREAK, reason.encode(errors="replace"))
        self._close(reason)

    def post(self, frame: Frame, payload: bytes = b"") -> None:
        if self.is_open:
            self._post(frame, self._sent, payload)
            self._sent += 1

    def hear(self, frame: Frame, number: int, payload: bytes) -> None:
        if not self.is_open:
            return
        if frame is Frame.BREAK:
            self._close(payload.decode())
        elif number != self._heard:
            self.abort()
        elif frame is Frame.END:
            self._close(None)
        elif frame is Frame.DATA:
            self._pieces.append(payload)
        elif frame is Frame.CREDIT:
            self._credit += int(payload)
        self._heard, self.heard_at = self._heard + 1, time.monotonic()
        self._changed.set()

    def _close(self, fault: str | None) -> None:
        if self.is_open:
            self.is_open, self._fault = False, fault
            self._changed.set()

    async def _until(self, condition: Callable[[], bool]) -> None:
        while self.is_open and not condition():
            self._changed.clear()
            await self._changed.wait()
