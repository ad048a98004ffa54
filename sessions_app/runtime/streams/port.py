"""A connection to a server of one worktree, for its preview."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from channels.db import database_sync_to_async

from sessions_app.models import Worktree
from sessions_app.queries.servers import preview_addresses
from sessions_app.rules.previews import Reached
from sessions_app.runtime.context import Context
from sessions_app.streams import Stream
from sessions_app.streams.racing import first_of
from sessions_app.streams.stream import CHUNK

CONNECT_SECONDS = 10

_threads = ThreadPoolExecutor(2, "preview")  # so that no chat waits behind a flood of requests


async def serve(context: Context, stream: Stream, worktree: str, port: int) -> None:
    look_up = database_sync_to_async(_addresses, thread_sensitive=False, executor=_threads)
    addresses = await look_up(context, worktree, port)
    if not addresses:
        await stream.send(Reached.NOT_ITS_PORT.value)
    elif connection := await _connect(addresses, port):
        reader, writer = connection
        try:
            await stream.send(Reached.CONNECTED.value)
            await _join(stream, reader, writer)
        finally:
            writer.transport.abort()
    else:
        await stream.send(Reached.NOT_LISTENING.value)


def _addresses(context: Context, worktree_id: str, port: int) -> list[str]:
    found = Worktree.objects.filter(id=worktree_id, repository__host=context.host_id)
    worktree = next(iter(found.only("state", "port").order_by()), None)
    return preview_addresses(worktree, port, context.config) if worktree else []


async def _connect(
    addresses: list[str], port: int
) -> tuple[asyncio.StreamReader, asyncio.StreamWriter] | None:
    for address in addresses:
        with suppress(OSError):
            async with asyncio.timeout(CONNECT_SECONDS):
                return await asyncio.open_connection(address, port)
    return None


async def _join(stream: Stream, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    async def to_server() -> None:
        while data := await stream.receive():
            with suppress(OSError):  # it has stopped reading, and may yet have an answer for us
                if not writer.is_closing():
                    writer.write(data)
                    await writer.drain()

    async def from_server() -> None:
        with suppress(OSError):
            while data := await reader.read(CHUNK):
                await stream.send(data)

    await first_of(to_server(), from_server())
