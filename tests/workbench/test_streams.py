import asyncio
import random
from contextlib import asynccontextmanager
from uuid import uuid4

import pytest
import redis
from django.conf import settings

from sessions_app.streams import Stream, StreamBroken, open_stream
from sessions_app.streams.stream import CHUNK, WINDOW, Frame
from sessions_app.streams.switchboard import Switchboard

pytestmark = [pytest.mark.asyncio, pytest.mark.usefixtures("redis_server")]


@asynccontextmanager
async def worker_of(host):
    """Gives the queue of the streams that are opened to it, and its task."""
    opened = asyncio.Queue()
    board = Switchboard()
    task = asyncio.create_task(board.run(host, lambda *both: opened.put_nowait(both)))
    await board._subscribed.wait()
    try:
        yield opened, task
    finally:
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)


async def everything(stream):
    pieces = []
    while piece := await stream.receive():
        pieces.append(piece)
    return b"".join(pieces)


async def test_streams_at_once_each_get_their_own_bytes_in_order():
    host, chance = uuid4(), random.Random(1)
    sent = [[chance.randbytes(chance.choice([1, 900, 200_000])) for _ in range(30)] for _ in "abc"]

    async def send(number):
        async with open_stream(host, "sink", number=number) as stream:
            for piece in sent[number]:
                await stream.send(piece)

    async def take():
        stream, wish = await opened.get()
        return wish["number"], await everything(stream)

    async with worker_of(host) as (opened, _):
        *_, a, b, c = await asyncio.gather(*map(send, range(3)), take(), take(), take())
    assert dict([a, b, c]) == {number: b"".join(pieces) for number, pieces in enumerate(sent)}


async def test_a_stream_that_is_not_read_holds_up_its_sender_and_no_other():
    host = uuid4()
    async with worker_of(host) as (opened, _), open_stream(host, "slow") as slow:
        unread, _ = await opened.get()
        flood = asyncio.create_task(unread.send(bytes(40 * WINDOW)))
        async with open_stream(host, "quick") as quick:
            await (await opened.get())[0].send(b"hello")
            assert await quick.receive() == b"hello"
        assert not flood.done()
        assert sum(map(len, slow._pieces)) <= WINDOW + CHUNK
        flood.add_done_callback(lambda _: unread.end())
        assert len(await everything(slow)) == 40 * WINDOW


async def test_only_one_of_two_workers_of_a_host_takes_a_stream():
    host = uuid4()
    async with worker_of(host) as (first, _), worker_of(host) as (second, _):
        async with open_stream(host, "once") as stream:
            both = [asyncio.create_task(each.get()) for each in (first, second)]
            [taken], [other] = await asyncio.wait(both, return_when=asyncio.FIRST_COMPLETED)
            await taken.result()[0].send(b"mine")
            assert await stream.receive() == b"mine"
        assert other.cancel()


async def test_a_host_with_no_worker_is_refused():
    with pytest.raises(StreamBroken):
        async with open_stream(uuid4(), "any"):
            pytest.fail("It opened.")


async def test_a_stream_breaks_when_its_worker_goes(monkeypatch):
    monkeypatch.setattr("sessions_app.streams.switchboard.PING_EVERY", 0.05)
    host = uuid4()
    async with worker_of(host) as (opened, task), open_stream(host, "any") as stream:
        await opened.get()
        task.cancel()
        with pytest.raises(StreamBroken):
            await stream.receive()


async def test_a_lost_connection_to_redis_breaks_both_ends_and_the_next_stream_works():
    host = uuid4()
    async with worker_of(host) as (opened, _), open_stream(host, "any") as ours:
        theirs, _ = await opened.get()
        with redis.Redis.from_url(settings.REDIS_URL) as server:
            server.client_kill_filter(_type="pubsub")
        for end in (ours, theirs):
            with pytest.raises(StreamBroken):
                await end.receive()
    async with worker_of(host) as (opened, _), open_stream(host, "again"):
        assert (await opened.get())[1] == {"kind": "again"}


async def test_a_gap_breaks_the_stream_after_what_came_before_it():
    posted = []
    stream = Stream(lambda frame, *_: posted.append(frame))
    stream.hear(Frame.DATA, 0, b"first")
    stream.hear(Frame.DATA, 2, b"third")
    assert await stream.receive() == b"first"
    with pytest.raises(StreamBroken):
        await stream.receive()
    assert posted == [Frame.BREAK]
