"""A connection to a server of one worktree, for its preview."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

from channels.db import database_sync_to_async

from sessions_app.models import Worktree
from sessions_app.queries.servers import Way, preview_ways
from sessions_app.rules.previews import Reached
from sessions_app.runtime.context import Context
from sessions_app.streams import Stream
from sessions_app.streams.racing import first_of
from sessions_app.streams.stream import CHUNK

CONNECT_SECONDS = 10

_threads = ThreadPoolExecutor(2, "preview")  # so that no chat waits behind a flood of requests


async def serve(context: Context, stream: Stream, worktree: str, port: int) -> None:
    look_up = database_sync_to_async(_ways, thread_sensitive=False, executor=_threads)
    ways = await look_up(context, worktree, port)
    if not ways:
        await stream.send(Reached.NOT_ITS_PORT.value)
    elif connection := await _connect(ways, port):
        reader, writer = connection
        try:
            await stream.send(Reached.CONNECTED.value)
            await _join(stream, reader, writer)
        finally:
            writer.transport.abort()
    else:
        await stream.send(Reached.NOT_LISTENING.value)


def _ways(context: Context, worktree_id: str, port: int) -> list[Way]:
    found = Worktree.objects.filter(id=worktree_id, repository__host=context.host_id)
    worktree = next(iter(found.only("state", "port").order_by()), None)
    return preview_ways(worktree, port, context.config) if worktree else []


async def _connect(
    ways: list[Way], port: int
) -> tuple[asyncio.StreamReader, asyncio.StreamWriter] | None:
    loop = asyncio.get_running_loop()
    for address, inside in ways:
        with suppress(OSError):
            async with asyncio.timeout(CONNECT_SECONDS):
                if not inside:
                    return await asyncio.open_connection(address, port)
                # Not `inside.connect`, which a server that never accepts would hold up a thread in.
                made = await loop.run_in_executor(_threads, inside.socket_for, address)
                with ExitStack() as undo:
                    undo.enter_context(made).setblocking(False)
                    await loop.sock_connect(made, (address, port))
                    connection = await asyncio.open_connection(sock=made)
                    undo.pop_all()
                    return connection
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
