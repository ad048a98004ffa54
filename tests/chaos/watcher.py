"""A tab that has a chat open: it holds the chat, and follows it as static/js/lib/link.js does."""

import asyncio
import json
import re
import time
import uuid
from contextlib import suppress

from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import WebSocketException

from tests.chaos.grounds import Ground
from tests.chaos.record import Page

SILENCE_LIMIT = 10
RECONNECT_AFTER = 0.3
MESSAGE = re.compile(r'data-block="\d+" data-op="([^"]*)" data-state="(\w+)"')


class Watcher:
    def __init__(self, product: Ground, cookie: str, chat_id: str) -> None:
        self._url, self._tls = product.url, product.tls
        self._cookie = cookie
        self._chat_id = chat_id
        self._viewing = str(uuid.uuid4())
        self._socket: ClientConnection | None = None
        self.page = Page()

    @property
    def connected(self) -> bool:
        return self._socket is not None

    def drop(self) -> None:
        """With no goodbye, as a network does."""
        socket, self._socket = self._socket, None
        socket.transport.abort()

    async def watch(self) -> None:
        """Until it is cancelled."""
        while True:
            with suppress(OSError, WebSocketException):
                async with connect(
                    f"{self._url.replace('http', 'ws', 1)}/socket",
                    origin=self._url,
                    additional_headers={"Cookie": self._cookie},
                    ssl=self._tls,
                    proxy=None,
                    ping_interval=None,
                    close_timeout=0.1,
                    max_size=None,
                ) as socket:
                    await self._follow(socket)
            self._socket = None
            await asyncio.sleep(RECONNECT_AFTER)

    async def _follow(self, socket: ClientConnection) -> None:
        async def send(**wish: object) -> None:
            await socket.send(json.dumps(wish))

        name, text = uuid.uuid4().hex, ""
        position = {"chat": self._chat_id, "viewing": self._viewing, "revision": self.page.revision}
        await send(type="watch", id=name, **position)
        await send(type="hold", typed=False)
        while True:
            async with asyncio.timeout(SILENCE_LIMIT):
                piece = await socket.recv()
            text += piece[1:]
            if piece.startswith("+"):
                continue
            frame, text = json.loads(text), ""
            if frame["type"] == "heartbeat":
                await send(type="read", n=frame["n"])
                await send(type="alive")
            if frame.get("watch") == name:
                self._socket = socket
                self._show(frame)

    def _show(self, frame: dict) -> None:
        page = self.page
        if "page" in frame:
            page.states, page.whole = dict(MESSAGE.findall(frame["page"])), False
        for block, html in frame.get("blocks", {}).items():
            page.first_seen.setdefault(int(block), time.time())
            page.states.update(MESSAGE.findall(html))
        page.revision = frame["revision"]
