"""Daphne on a socket that is already listening, with a limit on what a request may send.

By itself daphne takes in a whole body, of any size, before Django sees the headers. A request
for a preview never gets that far: its connection goes to the previews' proxy.
"""

import asyncio
import logging
import socket
from contextlib import suppress
from io import BytesIO
from typing import Any
from urllib.parse import unquote

from autobahn.exception import Disconnected
from daphne.http_protocol import HTTPFactory, WebRequest

# Before Twisted, since it installs the reactor that is imported below.
from daphne.server import Server
from django.core.handlers.asgi import ASGIRequest
from django.http import HttpResponse
from twisted.internet import reactor

from orca_web.access import bodies
from sessions_app.queries.previews import is_for_previews

logger = logging.getLogger(__name__)

# Many clients read no answer until they have sent everything, and would see only a broken
# connection. So after a refusal we throw away this much more before we hang up.
LINGER_BYTES, LINGER_SECONDS = 64 * 2**20, 10


def serve(application: object, listener: socket.socket) -> None:
    def adopt() -> None:
        reactor.adoptStreamPort(listener.fileno(), listener.family, _Factory(server))

    listener.setblocking(False)
    # With no action logger there is no access log, where sign-in tokens would end up.
    server = _Server(application, endpoints=["adopted"], ready_callable=adopt)
    server.endpoints = []  # daphne insists on one, but its own `fd:` endpoint cannot do IPv6
    server.run()


class _Server(Server):  # type: ignore[misc]
    async def handle_reply(self, protocol: object, message: object) -> None:
        # A socket may drop just before a frame for it. Its consumer is about to be told.
        with suppress(Disconnected):
            await super().handle_reply(protocol, message)


class _Factory(HTTPFactory):  # type: ignore[misc]
    def buildProtocol(self, address: object) -> Any:
        protocol = super().buildProtocol(address)
        protocol.requestFactory = _LimitedRequest
        return protocol


class _LimitedRequest(WebRequest):  # type: ignore[misc]
    def __init__(self, *args: Any) -> None:
        # Twisted would parse a form on the event loop, and daphne never looks at the result.
        super().__init__(*args, parsePOSTFormSubmission=False)
        self._size = 0
        self._refused = self._complete = self._handed_over = False

    def gotLength(self, length: int | None) -> None:
        """The headers are in. A chunked body has no length."""
        super().gotLength(length)
        hosts = self.requestHeaders.getRawHeaders(b"Host", [])
        if any(is_for_previews(host.decode("latin-1")) for host in hosts):
            self._hand_over()
            return
        # Twisted tells a request its address only after the body.
        self._target = self.channel._path.partition(b"?")[0].decode("latin-1")
        self._limit = bodies.limit_for(unquote(self._target))
        if length and length > self._limit:
            self.requestHeaders.removeHeader(b"Expect")  # or Twisted would ask for the body
            self._refuse(bodies.too_large(self._without_body()))

    def handleContentChunk(self, data: bytes) -> None:
        before, self._size = self._size, self._size + len(data)
        if self._refused:
            if self._size > LINGER_BYTES:
                self.transport.abortConnection()
        elif self._size > self._limit:
            self._refuse(bodies.too_large(self._without_body()))
        else:
            super().handleContentChunk(data)
            if before <= bodies.BEFORE_SIGN_IN < self._size:
                self._check_sign_in()

    def requestReceived(self, *line: bytes) -> None:
        """The body is in."""
        self._complete = True
        if self._handed_over:
            return
        if self._refused:
            self.channel.loseConnection()
            return
        if self._size:  # Django reads no form without it
            self.requestHeaders.setRawHeaders(b"Content-Length", [b"%d" % self._size])
        super().requestReceived(*line)

    def _hand_over(self) -> None:
        """Twisted leaves the connection alone from here on, and closes it after the proxy."""
        from sessions_app.web.previews import proxy

        def close(served: "asyncio.Task[None]") -> None:
            transport.loseConnection()
            if not served.cancelled() and served.exception():
                logger.error("A preview failed.", exc_info=served.exception())

        channel, transport = self.channel, self.transport
        head = [b" ".join([channel._command, channel._path, channel._version])]
        for name, values in self.requestHeaders.getAllRawHeaders():
            head += [b"%s: %s" % (name, value) for value in values]
        early = b"\r\n".join([*head, b"", channel.clearLineBuffer()])
        self.requestHeaders.removeHeader(b"Expect")
        self._handed_over = True
        channel.setTimeout(None)
        transport.unregisterProducer()
        transport.stopReading()
        loop = asyncio.get_event_loop()
        self._proxying = loop.create_task(proxy.serve(transport.getHandle().dup(), early))
        self._proxying.add_done_callback(close)

    def _check_sign_in(self) -> None:
        def go_on(checked: "asyncio.Future[HttpResponse | None]") -> None:
            if self._disconnected:
                return
            transport.resumeProducing()
            # A body that ended meanwhile has gone to Django, which makes the same check.
            if (refusal := checked.result()) and not (self._complete or self._refused):
                self._refuse(refusal)

        transport, loop = self.transport, asyncio.get_event_loop()
        transport.pauseProducing()
        check = loop.run_in_executor(None, bodies.refusal_of_a_stranger, self._without_body())
        check.add_done_callback(go_on)

    def _without_body(self) -> ASGIRequest:
        headers = [(name.lower(), all_[0]) for name, all_ in self.requestHeaders.getAllRawHeaders()]
        scope = {"method": "POST", "path": unquote(self._target), "headers": headers}
        return ASGIRequest(scope, BytesIO())

    def _refuse(self, response: HttpResponse) -> None:
        self._refused = True
        self.content.truncate(0)
        response["Content-Length"], response["Connection"] = len(response.content), "close"
        status = f"HTTP/1.1 {response.status_code} {response.reason_phrase}\r\n"
        self.transport.write(status.encode() + response.serialize())
        asyncio.get_event_loop().call_later(LINGER_SECONDS, self.transport.abortConnection)
