"""Telling other processes that the database has changed.

A bell may be lost or repeated, since workers sweep and sockets poll. So ringing never waits
and never fails: it happens on a thread of its own, where a dead or frozen Redis harms no one.
"""

import asyncio
import logging
import queue
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from typing import Any
from uuid import UUID

from channels.layers import get_channel_layer

from orca_web.celery import app

logger = logging.getLogger(__name__)

FEED = "feed"
BACKLOG = 2000
TIMEOUT = 5


def chat_group(chat_id: UUID) -> str:
    return f"chat.{chat_id.hex}"


def queue_of(host_or_worker_id: UUID) -> str:
    return f"orca.{host_or_worker_id.hex}"


def wake(host_or_worker_id: UUID, chat_id: UUID | None = None) -> None:
    """Ask a worker to look at one chat, or else at all that its host owes."""
    send_task(host_or_worker_id, "wake", *([str(chat_id)] if chat_id else []))


def send_task(host_or_worker_id: UUID, name: str, *arguments: str) -> None:
    send = partial(app.send_task, name, arguments, queue=queue_of(host_or_worker_id))
    # Celery disregards the setting here, and would subscribe for ever to each task's result.
    _ring("wakes", partial(send, expires=TIMEOUT, ignore_result=True))


def change_of(group: str) -> dict[str, Any]:
    """The bell that has a group's sockets read the database again."""
    return {"type": "feed.changed" if group == FEED else "chat.changed", "group": group}


def chat_changed(chat_id: UUID) -> None:
    group = chat_group(chat_id)
    _publish(group, change_of(group))


def feed_changed() -> None:
    _publish(FEED, change_of(FEED))


def text_streamed(chat_id: UUID, key: str, offset: int, text: str) -> None:
    news = {"type": "text.streamed", "chat": str(chat_id), "key": key}
    _publish(chat_group(chat_id), {**news, "offset": offset, "text": text})


def _publish(group: str, message: dict[str, Any]) -> None:
    def send() -> None:
        sending = get_channel_layer().group_send(group, message)  # type: ignore[union-attr]
        _publishing_loop().run_until_complete(asyncio.wait_for(sending, TIMEOUT))

    _ring("news", send)


@cache
def _publishing_loop() -> asyncio.AbstractEventLoop:
    # The layer keeps a connection per loop; async_to_sync would open one for every message.
    return asyncio.new_event_loop()


class _Ringer(threading.Thread):
    def __init__(self, name: str) -> None:
        super().__init__(name=name, daemon=True)
        self.bells: queue.Queue[Callable[[], object]] = queue.Queue(BACKLOG)

    def run(self) -> None:
        working = True
        while True:
            try:
                self._try_twice(self.bells.get())
                working = True
            except Exception as error:
                if working:
                    logger.warning("Redis does not answer, so updates will be slower: %r", error)
                working = False
                self._drop_backlog()

    def _try_twice(self, bell: Callable[[], object]) -> None:
        try:
            bell()
        except Exception:  # the connection may be one to a Redis that has since been replaced
            bell()

    def _drop_backlog(self) -> None:
        # Each would take its own timeout to fail, and delay the fresh ones after Redis returns.
        with suppress(queue.Empty):
            while True:
                self.bells.get_nowait()


_ringers: dict[str, _Ringer] = {}
_starting = threading.Lock()


def _ring(ringer: str, bell: Callable[[], object]) -> None:
    with _starting:
        if ringer not in _ringers:
            _ringers[ringer] = _Ringer(ringer)
            _ringers[ringer].start()
    with suppress(queue.Full):
        _ringers[ringer].bells.put_nowait(bell)
