"""A WebSocket that joins a page to a terminal on its host. What passes is not looked at.

It is plain ASGI, since a Channels consumer visits a shared thread for every message.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any
from uuid import UUID

from channels.db import database_sync_to_async
from django.db import DatabaseError

from sessions_app.access import Access
from sessions_app.models import Terminal
from sessions_app.queries.terminals import open_to
from sessions_app.rules.terminals import TerminalState
from sessions_app.streams import Stream, StreamBroken, open_stream
from sessions_app.streams.racing import first_of

CHECK_EVERY = 2  # seconds
TRY_AGAIN, NOT_ALLOWED, GONE = 4000, 4003, 4004  # the codes that it closes with

Message = dict[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]


class Refused(Exception):
    def __init__(self, code: int) -> None:
        self.code = code


async def terminal_socket(scope: dict[str, Any], receive: Receive, send: Send) -> None:
    ids = (scope["session"].session_key, scope["url_route"]["kwargs"]["terminal_id"])
    await receive()
    await send({"type": "websocket.accept"})  # a browser would not tell a refused one the code
    code = TRY_AGAIN
    try:
        terminal = await _permitted(*ids)
        with suppress(StreamBroken):
            async with open_stream(terminal.host_id, "terminal", terminal=terminal.id) as stream:
                passing = (_pass_up(receive, stream), _pass_down(stream, send))
                await first_of(*passing, _keep_checking(send, *ids))
            await _permitted(*ids)
    except Refused as refusal:
        code = refusal.code
    except DatabaseError:
        pass
    await send({"type": "websocket.close", "code": code})


async def _pass_up(receive: Receive, stream: Stream) -> None:
    while data := (await receive()).get("bytes"):
        await stream.send(data)


async def _pass_down(stream: Stream, send: Send) -> None:
    while data := await stream.receive():
        await send({"type": "websocket.send", "bytes": data})


async def _keep_checking(send: Send, session_key: str, terminal_id: UUID) -> None:
    """A socket outlasts signing out, and the loss of a role."""
    while True:
        await asyncio.sleep(CHECK_EVERY)
        await _permitted(session_key, terminal_id)
        await send({"type": "websocket.send", "bytes": b"h"})  # by which a page knows that it lives


def _find_permitted(session_key: str, terminal_id: UUID) -> Terminal:
    access = Access.of_session(session_key)
    found = Terminal.objects.filter(id=terminal_id)
    terminal = open_to(access).filter(id=terminal_id).first()
    if terminal is None:
        raise Refused(NOT_ALLOWED if found.exists() else GONE)
    if terminal.state == TerminalState.OPENING:
        raise Refused(TRY_AGAIN)
    return terminal


_permitted = database_sync_to_async(_find_permitted, thread_sensitive=False)
