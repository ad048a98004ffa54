"""Telling other processes that the database has changed.

A notification may be lost or repeated, since workers sweep and sockets poll. So sending one never
waits and never fails: it happens on a thread of its own, where a dead or frozen Redis harms no one.
"""

import atexit
import logging
import threading
import time
from collections.abc import Callable, Hashable
from typing import Any, Generic, TypeVar
from uuid import UUID

from celery import current_app
from channels.layers import get_channel_layer

logger = logging.getLogger(__name__)

FEED = "feed"
BACKLOG = 2000
TIMEOUT = 5
EXIT_PATIENCE = 2

Notification = TypeVar("Notification", bound=Hashable)

_unwatched: set[str] = set()


def chat_group(chat_id: UUID) -> str:
    return f"chat.{chat_id.hex}"


def queue_of(host_or_worker_id: UUID) -> str:
    return f"orca.{host_or_worker_id.hex}"


def wake(receiver: UUID, chat_id: UUID | None = None) -> None:
    """Ask a worker, or any of a host, to look at one chat, or else at all of the host's work."""
    send_task(receiver, "wake", *([str(chat_id)] if chat_id else []))


def send_task(host_or_worker_id: UUID, name: str, *arguments: str) -> None:
    _WAKES.notify((host_or_worker_id, name, arguments))


def change_of(group: str) -> dict[str, Any]:
    """The notification that has a group's sockets read the database again."""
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
    """False from a `text_stored` that no socket heard, until one hears anything of the chat."""
    return chat_group(chat_id) not in _unwatched


def _publish(group: str, message: dict[str, Any]) -> None:
    _NEWS.notify((group, tuple(message.items())))


def _send_tasks(tasks: list[tuple[UUID, str, tuple[str, ...]]]) -> None:
    for receiver, name, arguments in tasks:
        # Celery disregards the setting here, and would subscribe for ever to each task's result.
        current_app.send_task(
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


class _Sender(Generic[Notification]):
    """Sends whatever has gathered in one batch, with no repeats, so it never falls behind."""

    def __init__(self, name: str, send: Callable[[list[Notification]], None]) -> None:
        self._name, self._send = name, send
        self._waiting: dict[Notification, None] = {}
        self._arrived = threading.Condition()
        self._serving = self._sending = self._quiet = False

    def notify(self, notification: Notification) -> None:
        with self._arrived:
            if not self._serving:  # made only now: Python 3.13 starts none from before a fork
                threading.Thread(target=self._serve, name=self._name, daemon=True).start()
                self._serving = True
            if len(self._waiting) < BACKLOG:
                self._waiting[notification] = None
                self._arrived.notify_all()

    def finish(self, deadline: float) -> None:
        with self._arrived:
            self._quiet = True  # a command may well run while Orca and its Redis are stopped
            self._arrived.wait_for(
                lambda: not (self._waiting or self._sending), deadline - time.monotonic()
            )

    def _serve(self) -> None:
        working = True
        while True:
            with self._arrived:
                self._sending = False
                self._arrived.notify_all()
                self._arrived.wait_for(lambda: self._waiting)
                batch, self._waiting = list(self._waiting), {}
                self._sending = True
            try:
                self._try_twice(batch)
                working = True
            except Exception as error:
                if working and not self._quiet:
                    logger.warning("Redis does not answer, so updates will be slower: %r", error)
                working = False

    def _try_twice(self, batch: list[Notification]) -> None:
        try:
            self._send(batch)
        except Exception:  # the connection may be one to a Redis that has since been replaced
            self._send(batch)


_WAKES, _NEWS = _Sender("wakes", _send_tasks), _Sender("news", _send_news)


@atexit.register
def _finish_sending() -> None:
    """Python can abort if it ends while a thread loads a compiled module, as a first send does."""
    deadline = time.monotonic() + EXIT_PATIENCE
    for sender in (_WAKES, _NEWS):
        sender.finish(deadline)
