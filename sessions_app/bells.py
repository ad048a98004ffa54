"""Telling other processes that the database has changed.

A bell may be lost or repeated, since workers sweep and sockets poll. So ringing never waits
and never fails: it happens on a thread of its own, where a dead or frozen Redis harms no one.
"""

import logging
import threading
from collections.abc import Callable, Hashable
from typing import Any, Generic, TypeVar
from uuid import UUID

from channels.layers import get_channel_layer

from orca_web.celery import app

logger = logging.getLogger(__name__)

FEED = "feed"
BACKLOG = 2000
TIMEOUT = 5

Bell = TypeVar("Bell", bound=Hashable)

_unwatched: set[str] = set()


def chat_group(chat_id: UUID) -> str:
    return f"chat.{chat_id.hex}"


def queue_of(host_or_worker_id: UUID) -> str:
    return f"orca.{host_or_worker_id.hex}"


def wake(receiver: UUID, chat_id: UUID | None = None, next_message: UUID | None = None) -> None:
    """Ask a worker, or any of a host, to look at one chat, or else at all that the host owes."""
    send_task(receiver, "wake", *(str(each) for each in (chat_id, next_message) if each))


def send_task(host_or_worker_id: UUID, name: str, *arguments: str) -> None:
    _WAKES.ring((host_or_worker_id, name, arguments))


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


def text_stored(chat_id: UUID, key: str, length: int) -> None:
    """An empty delta. A socket that has not got that far reads the database."""
    text_streamed(chat_id, key, length, "")


def is_watched(chat_id: UUID) -> bool:
    """False from a `text_stored` that no socket heard, until one hears any bell of the chat."""
    return chat_group(chat_id) not in _unwatched


def _publish(group: str, message: dict[str, Any]) -> None:
    _NEWS.ring((group, tuple(message.items())))


def _send_tasks(tasks: list[tuple[UUID, str, tuple[str, ...]]]) -> None:
    for receiver, name, arguments in tasks:
        # Celery disregards the setting here, and would subscribe for ever to each task's result.
        app.send_task(
            name, arguments, queue=queue_of(receiver), expires=TIMEOUT, ignore_result=True
        )


def _send_news(news: list[tuple[str, tuple[tuple[str, Any], ...]]]) -> None:
    layer: Any = get_channel_layer()
    messages = [(group, dict(message)) for group, message in news]
    for (group, message), listeners in zip(messages, layer.publish(messages), strict=True):
        if listeners:
            _unwatched.discard(group)
        elif message.get("text") == "":
            _unwatched.add(group)


class _Ringer(Generic[Bell]):
    """Sends together whatever has gathered, and a repeated bell once, so it never falls behind."""

    def __init__(self, name: str, send: Callable[[list[Bell]], None]) -> None:
        self._name, self._send = name, send
        self._bells: dict[Bell, None] = {}
        self._rung = threading.Condition()
        self._serving = False

    def ring(self, bell: Bell) -> None:
        with self._rung:
            if not self._serving:  # made only now: Python 3.13 starts none from before a fork
                threading.Thread(target=self._serve, name=self._name, daemon=True).start()
                self._serving = True
            if len(self._bells) < BACKLOG:
                self._bells[bell] = None
                self._rung.notify()

    def _serve(self) -> None:
        working = True
        while True:
            with self._rung:
                self._rung.wait_for(lambda: self._bells)
                bells, self._bells = list(self._bells), {}
            try:
                self._try_twice(bells)
                working = True
            except Exception as error:
                if working:
                    logger.warning("Redis does not answer, so updates will be slower: %r", error)
                working = False

    def _try_twice(self, bells: list[Bell]) -> None:
        try:
            self._send(bells)
        except Exception:  # the connection may be one to a Redis that has since been replaced
            self._send(bells)


_WAKES, _NEWS = _Ringer("wakes", _send_tasks), _Ringer("news", _send_news)
