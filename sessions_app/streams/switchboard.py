"""Carrying all of one process's streams over Redis, so that a worker opens no port.

Each process subscribes to an address of its own. Redis stores nothing, so when the connection
to it is lost, every stream breaks.
"""

import asyncio
import json
import struct
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any
from uuid import UUID, uuid4
from weakref import WeakKeyDictionary

from django.conf import settings
from redis.asyncio import Redis
from redis.asyncio.client import PubSub
from redis.exceptions import RedisError

from sessions_app.streams.stream import Frame, Stream, StreamBroken

HEADER = struct.Struct(
    "!16s16sBQ"
)  # the sender's address, the stream, the kind of frame, its number
PING_EVERY, PATIENCE, SILENCE = 4, 10, 30  # seconds

Serve = Callable[[Stream, dict[str, Any]], None]


class Switchboard:
    """Good for one connection to Redis."""

    def __init__(self) -> None:
        self._address = uuid4().bytes
        self._streams: dict[bytes, Stream] = {}
        self._calls: dict[bytes, asyncio.Future[bytes | None]] = {}
        self._outgoing: list[tuple[bytes, bytes, bytes]] = []  # a receiver, a stream, a frame
        self._posted, self._subscribed = asyncio.Event(), asyncio.Event()
        self._serve: Serve | None = None
        self._heard_at = time.monotonic()
        self.is_closed = False

    async def run(self, host_id: UUID | None = None, serve: Serve | None = None) -> None:
        """Until Redis is lost. Unless it serves a host, it also ends once it is out of use."""
        self._serve = serve
        addresses = [self._address, *([host_id.bytes] if host_id else [])]
        # With a timeout it writes through `wait_for`, which can swallow a cancellation.
        server = Redis.from_url(settings.REDIS_URL, socket_timeout=None, retry=None)
        try:
            async with server, server.pubsub() as pubsub, asyncio.TaskGroup() as tasks:
                tasks.create_task(self._keep_checking(pubsub))
                await pubsub.subscribe(*map(_channel, addresses))
                tasks.create_task(self._keep_hearing(pubsub))
                tasks.create_task(self._keep_sending(server))
        except* (RedisError, OSError):
            pass  # whoever sends a notification reports the outage
        finally:
            self.is_closed = True
            for stream_id in [*self._streams, *self._calls]:
                self._lose(stream_id)

    async def open(self, host_id: UUID, wish: dict[str, Any]) -> Stream:
        stream_id, worker = uuid4().bytes, None
        answered = self._calls[stream_id] = asyncio.get_running_loop().create_future()
        self._post(host_id.bytes, stream_id, Frame.CALL)
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(PATIENCE):
                    worker = await answered
        finally:
            del self._calls[stream_id]
        if not worker or self.is_closed:
            raise StreamBroken
        self._post(worker, stream_id, Frame.OPEN, 0, json.dumps(wish, default=str).encode())
        return self._add(worker, stream_id)

    def _add(self, peer: bytes, stream_id: bytes) -> Stream:
        stream = self._streams[stream_id] = Stream(partial(self._post, peer, stream_id))
        return stream

    def _post(
        self, receiver: bytes, stream_id: bytes, frame: Frame, number: int = 0, payload: bytes = b""
    ) -> None:
        header = HEADER.pack(self._address, stream_id, frame, number)
        self._outgoing.append((receiver, stream_id, header + payload))
        self._posted.set()

    def _lose(self, stream_id: bytes) -> None:
        self._answer(stream_id, None)
        if stream := self._streams.pop(stream_id, None):
            stream.hear(Frame.BREAK, 0, b"")

    def _answer(self, stream_id: bytes, worker: bytes | None) -> None:
        if (call := self._calls.get(stream_id)) and not call.done():
            call.set_result(worker)

    async def _keep_sending(self, server: Redis) -> None:
        connection = await server.connection_pool.get_connection()  # type: ignore[no-untyped-call]
        await self._subscribed.wait()  # or an answer could come before we listen
        while await self._posted.wait():
            self._posted.clear()
            batch, self._outgoing = self._outgoing, []
            commands = [("PUBLISH", _channel(receiver), frame) for receiver, _, frame in batch]
            await connection.send_packed_command(connection.pack_commands(commands))
            for _, stream_id, _ in batch:
                if not await connection.read_response():  # the number of listeners
                    self._lose(stream_id)

    async def _keep_hearing(self, pubsub: PubSub) -> None:
        async for news in pubsub.listen():
            self._subscribed.set()
            self._heard_at = time.monotonic()
            if news["type"] == "message":
                sender, stream_id, frame, number = HEADER.unpack_from(news["data"])
                self._hear(sender, stream_id, Frame(frame), number, news["data"][HEADER.size :])

    def _hear(
        self, sender: bytes, stream_id: bytes, frame: Frame, number: int, payload: bytes
    ) -> None:
        if frame is Frame.CALL:
            self._post(sender, stream_id, Frame.ANSWER)
        elif frame is Frame.ANSWER:
            self._answer(stream_id, sender)
        elif frame is Frame.OPEN and self._serve:
            self._serve(self._add(sender, stream_id), json.loads(payload))
        elif stream := self._streams.get(stream_id):
            stream.hear(frame, number, payload)
        elif frame is not Frame.BREAK:
            self._post(sender, stream_id, Frame.BREAK)

    async def _keep_checking(self, pubsub: PubSub) -> None:
        """Nothing else would tell of a peer that has frozen, or a link that has died."""
        while True:
            await asyncio.sleep(PING_EVERY)
            now = time.monotonic()
            if now - self._heard_at > PATIENCE:
                raise ConnectionError("Redis answers no ping.")
            if not (self._serve or self._streams or self._calls):
                self.is_closed = True
                raise ConnectionAbortedError("It is out of use.")
            self._streams = {id_: each for id_, each in self._streams.items() if each.is_open}
            for stream in self._streams.values():
                if now - stream.heard_at > SILENCE:
                    stream.abort()
                stream.post(Frame.PING)
            if self._subscribed.is_set():
                await pubsub.ping()


def _channel(address: bytes) -> str:
    return f"orca.streams.{address.hex()}"


_running: WeakKeyDictionary[object, tuple[Switchboard, asyncio.Task[None]]] = WeakKeyDictionary()


@asynccontextmanager
async def open_stream(host_id: UUID, kind: str, /, **arguments: object) -> AsyncIterator[Stream]:
    """To the handler of that kind in a worker of the host. Raises `StreamBroken` if it has none."""
    loop = asyncio.get_running_loop()
    if loop not in _running or _running[loop][0].is_closed:
        board = Switchboard()
        _running[loop] = (board, asyncio.create_task(board.run()))
    stream = await _running[loop][0].open(host_id, {"kind": kind, **arguments})
    try:
        yield stream
    except BaseException:
        stream.abort()
        raise
    stream.end()
