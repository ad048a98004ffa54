import asyncio

import redis

from sessions_app import channel_layer


async def test_a_listener_that_has_died_is_replaced(redis_server, settings, monkeypatch):
    monkeypatch.setattr(channel_layer, "TIMEOUT", 0.5)
    layer = channel_layer.ResilientChannelLayer(settings.REDIS_URL, "replaced")
    channel = await layer.new_channel()
    layer._tasks[0].cancel()
    await layer.group_add("group", channel)
    receiving = asyncio.create_task(_receive_for_ever(layer, channel))
    with redis.Redis.from_url(settings.REDIS_URL) as server:
        async with asyncio.timeout(60):
            while not server.pubsub_channels("replaced*"):  # noqa: ASYNC110
                await asyncio.sleep(0.05)
    receiving.cancel()
    await asyncio.wait([receiving, *layer._tasks], timeout=5)


async def test_a_listener_ends_at_whatever_step_it_is_cancelled(redis_server, settings):
    for steps in range(60):
        layer = channel_layer.ResilientChannelLayer(settings.REDIS_URL, "cancelled")
        receiving = asyncio.create_task(layer.receive(await layer.new_channel()))
        for _ in range(steps + 1):
            await asyncio.sleep(0)
        receiving.cancel()
        _, going_on = await asyncio.wait([receiving, *layer._tasks], timeout=30)
        assert not going_on, f"after {steps} steps"


async def _receive_for_ever(layer, channel):
    while True:
        await layer.receive(channel)
