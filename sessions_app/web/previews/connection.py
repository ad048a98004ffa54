"""A browser's connection to a preview, which carries one request."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable
from http import HTTPStatus
from urllib.parse import parse_qsl

import h11
from django.http import HttpRequest, parse_cookie
from django.utils.translation import get_language_from_request

from sessions_app.web.previews.headers import decoded, encoded

CHUNK = 64 * 1024
BYTES_A_SECOND, BURST_SECONDS = 8 * 2**20, 3


class Pace:
    """Shared by all previews. A fast reader would otherwise take the time that chats need."""

    def __init__(self) -> None:
        self._paid_at = 0.0

    async def keep(self, size: int) -> None:
        now = time.monotonic()
        self._paid_at = max(self._paid_at, now - BURST_SECONDS) + size / BYTES_A_SECOND
        if self._paid_at > now:
            await asyncio.sleep(self._paid_at - now)


_pace = Pace()


async def next_event(http: h11.Connection, read: Callable[[], Awaitable[bytes]]) -> object:
    while (event := http.next_event()) is h11.NEED_DATA:
        http.receive_data(await read())
    return event


class Browser:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer
        self.http = h11.Connection(h11.SERVER)

    async def read_head(self, early: bytes) -> None:
        """`early` is what the web server had read before it knew that this was for a preview."""
        self.http.receive_data(early)
        request = await next_event(self.http, self.read)
        if not isinstance(request, h11.Request):
            raise ConnectionError
        self.method, self.target = request.method.decode(), request.target.decode("latin-1")
        self.path, _, query = self.target.partition("?")
        self.query = dict(parse_qsl(query))
        self.headers = decoded(request.headers)
        self.named = dict(self.headers)
        self.cookies = parse_cookie("; ".join(v for name, v in self.headers if name == "cookie"))

    @property
    def language(self) -> str:
        request = HttpRequest()
        request.META["HTTP_ACCEPT_LANGUAGE"] = self.named.get("accept-language", "")
        return get_language_from_request(request)

    @property
    def wants_page(self) -> bool:
        # A browser sends no Sec-Fetch headers over plain HTTP, except to localhost.
        if mode := self.named.get("sec-fetch-mode"):
            return mode == "navigate"
        return self.named.get("accept", "").startswith("text/html")

    @property
    def wants_socket(self) -> bool:
        return self.named.get("upgrade", "").lower() == "websocket"

    @property
    def is_unanswered(self) -> bool:
        return self.http.our_state is h11.SEND_RESPONSE

    async def read(self) -> bytes:
        data = await self._reader.read(CHUNK)
        await _pace.keep(len(data))
        return data

    async def write(self, data: bytes) -> None:
        """Waits for a browser that reads slowly."""
        self._writer.write(data)
        await self._writer.drain()
        await _pace.keep(len(data))

    async def send(self, event: h11.Event) -> None:
        await self.write(self.http.send(event) or b"")

    async def begin(self, status: int, reason: bytes, headers: Iterable[tuple[str, str]]) -> None:
        closing = encoded([*headers, ("connection", "close")])
        await self.send(h11.Response(status_code=status, reason=reason, headers=closing))

    async def answer(self, status: int, *headers: tuple[str, str], body: bytes = b"") -> None:
        """With something of our own."""
        ours = [*headers, ("content-length", str(len(body))), ("cache-control", "no-store")]
        await self.begin(status, HTTPStatus(status).phrase.encode(), ours)
        if self.method != "HEAD":
            await self.send(h11.Data(body))
        await self.send(h11.EndOfMessage())
