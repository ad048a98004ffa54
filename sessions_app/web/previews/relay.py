"""One request and its answer, between a browser and the stream to a server's port.

Nothing is read from one side until the other has taken what came before. A WebSocket's frames are
not looked at: after its handshake, bytes pass as they are.
"""

from collections.abc import Awaitable, Callable
from contextlib import suppress

import h11

from sessions_app.streams import Stream, StreamBroken
from sessions_app.streams.racing import first_of
from sessions_app.web.previews.connection import Browser, next_event
from sessions_app.web.previews.headers import Rewriter, decoded, encoded
from sessions_app.web.previews.injection import Injector, can_take_script

UPGRADE = [("connection", "Upgrade"), ("upgrade", "websocket")]
LONGEST_HEAD = 256 * 1024


class NoAnswer(Exception):
    """The server sent something other than a whole answer."""


class HungUp(NoAnswer):
    """It sent nothing at all, as Docker does while a container starts."""


class Relay:
    def __init__(self, browser: Browser, stream: Stream, rewriter: Rewriter) -> None:
        self._browser, self._stream, self._rewriter = browser, stream, rewriter
        self._server = h11.Connection(h11.CLIENT, max_incomplete_event_size=LONGEST_HEAD)

    async def run(self) -> None:
        # Both at once, since a server may answer before it has read an upload.
        await first_of(self._pass_request(), self._pass_answer())

    async def _pass_request(self) -> None:
        """Returns when the browser has left."""
        browser = self._browser
        headers = [*self._rewriter.request(browser.headers, is_page=browser.wants_page)]
        headers += UPGRADE if browser.wants_socket else [("connection", "close")]
        target = browser.target.encode("latin-1")
        event: object = h11.Request(method=browser.method, target=target, headers=encoded(headers))
        with suppress(StreamBroken):  # the answer's side finds that out too, and reports it
            while isinstance(event, h11.Request | h11.Data):
                await self._send(event)
                event = await next_event(browser.http, browser.read)
            await self._send(h11.EndOfMessage())
            if browser.wants_socket:
                await _copy(browser.http.trailing_data[0], browser.read, self._stream.send)
        while await browser.read():
            pass

    async def _send(self, event: h11.Event) -> None:
        if data := self._server.send(event):
            await self._stream.send(data)

    async def _pass_answer(self) -> None:
        while isinstance(head := await self._receive(), h11.InformationalResponse):
            if head.status_code == 101:
                await self._pass_frames(head)
                return
            if head.status_code == 100:
                await self._browser.send(h11.InformationalResponse(status_code=100, headers=[]))
        if not isinstance(head, h11.Response):
            raise NoAnswer
        await self._pass_body(head)

    async def _pass_frames(self, head: h11.InformationalResponse) -> None:
        headers = encoded([*self._rewriter.response(decoded(head.headers)), *UPGRADE])
        switch = h11.InformationalResponse(status_code=101, reason=head.reason, headers=headers)
        await self._browser.send(switch)
        await _copy(self._server.trailing_data[0], self._stream.receive, self._browser.write)

    async def _pass_body(self, head: h11.Response) -> None:
        browser, injector = self._browser, None
        headers = [*self._rewriter.response(decoded(head.headers))]
        if browser.wants_page and can_take_script(head.status_code, headers):
            injector = Injector(self._rewriter.held, headers)
            headers = injector.headers
        await browser.begin(head.status_code, head.reason, headers)
        while isinstance(part := await self._receive(), h11.Data):
            await browser.send(h11.Data(injector.take(part.data) if injector else part.data))
        if injector and browser.method != "HEAD":
            await browser.send(h11.Data(injector.take(b"")))
        await browser.send(h11.EndOfMessage())

    async def _receive(self) -> object:
        try:
            return await next_event(self._server, self._stream.receive)
        except h11.RemoteProtocolError:
            is_silent = self._server.trailing_data == (b"", True) and self._browser.is_unanswered
            raise (HungUp if is_silent else NoAnswer) from None


async def _copy(
    early: bytes, read: Callable[[], Awaitable[bytes]], write: Callable[[bytes], Awaitable[None]]
) -> None:
    if early:
        await write(early)
    while data := await read():
        await write(data)
