"""Putting frames on a socket: numbered, versioned, in pieces if large, and never far ahead."""

import json
import time
from collections import deque
from collections.abc import Awaitable, Callable
from typing import Any

from orca_web.platform.version import __version__

PROTOCOL = 2
# A page that sees another value reloads itself, since its scripts are out of date.
RELEASE = f"{PROTOCOL}/{__version__}"

PIECE = 200_000  # characters; daphne closes a socket over a message of 1 MiB
WINDOW = 1_000_000  # characters that may be unread; daphne itself would buffer without bound

Frame = dict[str, Any]


class Framer:
    def __init__(self, send: Callable[[str], Awaitable[None]]) -> None:
        self._send = send
        self._number = 0
        self._unread: deque[tuple[int, int]] = deque()
        self._unread_size = 0

    @property
    def reader_is_behind(self) -> bool:
        return self._unread_size > WINDOW

    def mark_read(self, number: int) -> None:
        while self._unread and self._unread[0][0] <= number:
            self._unread_size -= self._unread.popleft()[1]

    async def send(self, frame: Frame) -> None:
        self._number += 1
        envelope = {"v": RELEASE, "n": self._number, "now": round(time.time() * 1000)}
        text = json.dumps(envelope | frame, ensure_ascii=False, separators=(",", ":"))
        self._unread.append((self._number, len(text)))
        self._unread_size += len(text)
        for start in range(0, len(text), PIECE):
            more = start + PIECE < len(text)
            await self._send(("+" if more else ".") + text[start : start + PIECE])
