"""The channel layer that carries notifications to sockets, and makes its own while Redis is silent.

It has the wire format of channels-redis. That layer makes a socket wait for Redis to open or
close, hides the gap that an outage leaves, and takes a round trip for each message. Here a socket
only ever touches this process's tables, and one task keeps Redis in step with them. Only groups can
be sent to.
"""

import asyncio
import uuid
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import redis
from channels_redis.pubsub import RedisPubSubChannelLayer
from redis.asyncio import Redis
from redis.asyncio.client import PubSub
from redis.exceptions import RedisError

from sessions_app.notifications import TIMEOUT, change_of

PING_EVERY = 0.2
NOTIFY_EVERY = 0.3  # while Redis is silent


class ResilientChannelLayer(RedisPubSubChannelLayer):  # type: ignore[misc]
    def __init__(self, url: str, prefix: str) -> None:
        super().__init__(hosts=[url], prefix=prefix)
        self._url = url
        self._publisher = redis.Redis.from_url(url, socket_timeout=TIMEOUT, retry=None)
        self._group_prefix = f"{prefix}__group__"
        self._inboxes: dict[str, asyncio.Queue[dict[str, Any]]] = {}
        self._members: dict[str, set[str]] = {}
        self._tasks: list[asyncio.Task[None]] = []
        self._heard = True

    def publish(self, news: Iterable[tuple[str, dict[str, Any]]]) -> list[int]:
        """Blocks. Each is a group and its message. Returns how many processes heard each."""
        with self._publisher.pipeline(transaction=False) as together:
            for group, message in news:
                together.publish(self._group_prefix + group, self.serialize(message))
            return together.execute()

    async def new_channel(self, prefix: str = "specific.") -> str:
        if not self._inboxes:
            self._members_changed = asyncio.Event()
            self._tasks = [asyncio.create_task(work()) for work in (self._listen, self._stand_in)]
        channel = prefix + uuid.uuid4().hex
        self._inboxes[channel] = asyncio.Queue()
        return channel

    async def receive(self, channel: str) -> dict[str, Any]:
        try:
            return await self._inboxes[channel].get()
        except asyncio.CancelledError:  # Channels' only sign that a consumer has ended
            del self._inboxes[channel]
            for group in list(self._members):
                await self.group_discard(group, channel)
            if not self._inboxes:
                for task in self._tasks:
                    task.cancel()
            raise

    async def group_add(self, group: str, channel: str) -> None:
        self._members.setdefault(group, set()).add(channel)
        self._members_changed.set()

    async def group_discard(self, group: str, channel: str) -> None:
        self._members.get(group, set()).discard(channel)
        if not self._members.get(group):
            self._members.pop(group, None)

    def _deliver(self, group: str, message: dict[str, Any]) -> None:
        for channel in self._members.get(group, set()) & self._inboxes.keys():
            self._inboxes[channel].put_nowait(message)

    def _notify(self, groups: Iterable[str]) -> None:
        for group in groups:
            self._deliver(group, change_of(group))

    async def _stand_in(self) -> None:
        was_silent, silence = False, 0.0
        while True:
            self._heard = False
            await asyncio.sleep(NOTIFY_EVERY)
            if was_silent or not self._heard:
                self._notify(self._members)
            was_silent = not self._heard
            silence = silence + NOTIFY_EVERY if was_silent else 0
            if silence > TIMEOUT:  # the listener may have died or stuck with its connection
                self._replace_listener()
                silence = 0

    def _replace_listener(self) -> None:
        self._tasks[0].cancel()
        self._tasks[0] = asyncio.create_task(self._listen())

    async def _listen(self) -> None:
        while True:
            try:
                # With a timeout it writes through `wait_for`, which can swallow a cancellation.
                server = Redis.from_url(self._url, socket_timeout=None, retry=None)
                async with server, server.pubsub() as pubsub, asyncio.TaskGroup() as both:
                    await pubsub.connect()  # type: ignore[no-untyped-call]
                    both.create_task(self._keep_subscribed(pubsub))
                    both.create_task(self._relay(pubsub))
            except* (RedisError, OSError):
                pass  # whoever sends a notification reports the outage
            await asyncio.sleep(PING_EVERY)

    async def _keep_subscribed(self, pubsub: PubSub) -> None:
        subscribed: set[str] = set()
        while True:
            self._members_changed.clear()
            wanted = {self._group_prefix + group for group in self._members}
            if wanted - subscribed:
                await pubsub.subscribe(*wanted - subscribed)
            if subscribed - wanted:
                await pubsub.unsubscribe(*subscribed - wanted)
            subscribed = wanted
            await pubsub.ping()
            with suppress(TimeoutError):
                async with asyncio.timeout(PING_EVERY):
                    await self._members_changed.wait()

    async def _relay(self, pubsub: PubSub) -> None:
        while news := await pubsub.get_message(timeout=TIMEOUT):
            self._heard = True
            group = (news["channel"] or b"").decode().removeprefix(self._group_prefix)
            if news["type"] == "message":
                self._deliver(group, self.deserialize(news["data"]))
            elif news["type"] == "subscribe":
                self._notify([group])  # for whatever was sent before Redis knew of us
        raise ConnectionError("Redis answers no ping.")
