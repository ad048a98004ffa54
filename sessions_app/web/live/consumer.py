"""One tab's socket.

Notifications and timers only set flags. One task reads the database and sends what the page lacks.
So a lost notification costs a moment, a burst costs one read, and a slow reader is waited for.
Nothing that arrives on the socket can send, stop or answer anything.
"""

import asyncio
import json
import logging
import math
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar, cast
from uuid import UUID

from channels.db import database_sync_to_async
from channels.generic.websocket import AsyncWebsocketConsumer
from channels.layers import get_channel_layer
from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.db import DatabaseError
from django.utils.translation import get_language

from sessions_app import notifications
from sessions_app.access import Access, user_of_session
from sessions_app.actions import alerts
from sessions_app.actions.chats import prewarming, viewings
from sessions_app.actions.worktrees import remotes
from sessions_app.actions.worktrees.diff_stats import measure_soon
from sessions_app.actions.worktrees.repositories import find_repository, find_worktree
from sessions_app.models import Chat, Role
from sessions_app.rules.refusals import Refusal
from sessions_app.web.live.frames import Frame, Framer
from sessions_app.web.live.watch import Watch
from sessions_app.web.shell import feed
from sessions_app.web.shell.pages import find_chat

logger = logging.getLogger(__name__)

T = TypeVar("T")

HEARTBEAT = 4  # seconds
LONGEST_REST = 0.1
# A send passes through several states in this time, and drawing each would hold the agent up.
TURN_BEGINS_IN = 0.07
MOST_EMBEDDED = 50
MOST_DELTAS = 2000  # kept for a reader that is behind; the database has the rest


class ShellConsumer(AsyncWebsocketConsumer):
    # Channels would hold each notification until the page's last frame has been handled.
    channel_layer_alias = ""

    def __init__(self) -> None:
        super().__init__()
        self._layer: Any = get_channel_layer()
        self._framer = Framer(lambda text: self.send(text_data=text))
        self._access = Access()
        self._operates = False  # the watched chat's repository
        self._watch: Watch | None = None
        self._embedded: dict[UUID, Watch] = {}
        self._feed = self._board = ""
        self._on_board = False
        self._feed_changes = [time.monotonic()]  # the first and the last that it has yet to show
        self._heartbeat_at = 0.0
        self._nudge = asyncio.Event()
        self._pump: asyncio.Task[None] | None = None

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        self.channel_name = await self._layer.new_channel()
        hearing = asyncio.create_task(self._listen())
        try:
            await super().__call__(scope, receive, send)
        finally:
            hearing.cancel()
            # Not in `disconnect`, which Channels skips after an error.
            if self._pump:
                self._pump.cancel()
                await self._stop_watching(left=False)
                await self._layer.group_discard(notifications.FEED, self.channel_name)

    @property
    def _watches(self) -> list[Watch]:
        return [self._watch, *self._embedded.values()] if self._watch else []

    @property
    def _user_id(self) -> int:
        return cast(User, self.scope["user"]).pk

    @property
    def _audience(self) -> feed.Audience:
        return feed.Audience(self._access, self._on_board, get_language())

    @property
    def _feed_at(self) -> float:
        if not (notified := self._feed_changes):
            return math.inf
        return max(feed.shared.ready_at(notified[0], self._audience), notified[0] + TURN_BEGINS_IN)

    async def connect(self) -> None:
        self._access = await _off_loop(self._read_access)
        await self._layer.group_add(notifications.FEED, self.channel_name)
        await self.accept()
        self._pump = asyncio.create_task(self._keep_page_current())

    async def _listen(self) -> None:
        while notification := await self._layer.receive(self.channel_name):
            match notification["type"]:
                case "text.streamed":
                    for watch in self._watches:
                        if notification["chat"] == str(watch.chat_id):
                            watch.deltas.append(
                                (notification["key"], notification["offset"], notification["text"])
                            )
                            del watch.deltas[:-MOST_DELTAS]
                case "chat.changed":
                    for watch in self._watches:
                        if (
                            notification["group"] == notifications.chat_group(watch.chat_id)
                            and not watch.stale
                        ):
                            watch.stale = True
                            watch.due_at = time.monotonic() + TURN_BEGINS_IN * watch.at_rest
                case "feed.changed":
                    self._mark_feed_stale()
            self._nudge.set()

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        try:
            await self._obey(json.loads(text_data or ""))
        except (ValueError, Refusal, DatabaseError) as error:
            logger.info("Could not act on a frame from a page: %r", error)
        self._nudge.set()

    async def _obey(self, wish: object) -> None:
        watch = self._watch
        viewing = watch.viewing_id if watch else None
        match wish:
            case {
                "type": "watch",
                "id": str(name),
                "chat": str(chat),
                "viewing": str(stay),
                "revision": int(revision),
            }:
                await self._start_watching(name, UUID(chat), UUID(stay), revision)
            case {"type": "embed", "id": str(name), "chat": str(chat), "revision": int(revision)}:
                await self._embed(Watch(name, UUID(chat), None, revision, self._operates))
            case {"type": "unembed", "chat": str(chat)}:
                await self._unembed(UUID(chat))
            case {"type": "unwatch"}:
                await self._stop_watching(left=True)
            case {"type": "resync"}:
                self._feed = self._board = ""
                self._mark_feed_stale()
            case {"type": "board", "shown": bool(shown)}:
                self._on_board, self._board = shown, ""
                if shown:  # nothing that was drawn before the page itself may reach it
                    self._feed_changes = [time.monotonic()]
            case {"type": "hold", "typed": bool(typed)} if watch and viewing and self._operates:
                await _off_loop(lambda: viewings.hold(viewing, watch.chat_id, typed=typed))
            case {"type": "lingering"} if watch and self._operates:
                # The user's own editor may have been at work.
                await _off_loop(lambda: measure_soon(find_chat(watch.chat_id).worktree))
            case {"type": "warm", "worktree": str(place), "agent": str(agent), "mode": str(mode)}:
                await _off_loop(partial(self._warm, UUID(place), agent, mode))
            case {"type": "showing", "repository": str(repository)}:
                await _off_loop(partial(self._keep_fresh, UUID(repository)))
            case {"type": "seen", **how} if watch and self._operates:
                await _off_loop(lambda: viewings.mark_read(watch.chat_id))
                if how.get("attended"):
                    await _off_loop(lambda: alerts.mark_seen(watch.chat_id, self._user_id))
            case {"type": "read", "n": int(number)}:
                self._framer.mark_read(number)
            case {"type": "alive"} if viewing:
                await _off_loop(lambda: viewings.renew(viewing))
            case {"type": "ping"}:
                self._heartbeat_at = 0

    async def _start_watching(self, name: str, chat: UUID, viewing: UUID, revision: int) -> None:
        if self._watch and self._watch.viewing_id != viewing:
            await self._stop_watching(left=True)
        role = Role.OPERATE if self._access.staff else await _off_loop(partial(self._role_in, chat))
        if role is None:
            await self._stop_watching(left=True)
            await self._framer.send({"type": "chat", "watch": name, "revision": 0, "gone": True})
            return
        self._operates = role is Role.OPERATE
        # Subscribed before the first read, so that no change falls between the two.
        await self._layer.group_add(notifications.chat_group(chat), self.channel_name)
        self._watch = Watch(name, chat, viewing, revision, self._operates)
        self._watch.staff, self._watch.user_id = self._access.staff, self._user_id
        self._nudge.set()
        await _off_loop(lambda: viewings.begin(viewing, chat))

    def _warm(self, worktree_id: UUID, agent: str, mode: str) -> None:
        worktree = find_worktree(worktree_id)
        if self._access.may(Role.OPERATE, worktree.repository_id):
            prewarming.warm(cast(User, self.scope["user"]), worktree, agent, mode)

    def _keep_fresh(self, repository_id: UUID) -> None:
        if self._access.may(Role.OPERATE, repository_id):
            remotes.fetch_if_stale(find_repository(repository_id))

    def _role_in(self, chat_id: UUID) -> Role | None:
        found = Chat.objects.filter(id=chat_id).values_list("worktree__repository", flat=True)
        repository = found.first()
        return next((role for role in reversed(Role) if self._access.may(role, repository)), None)

    async def _stop_watching(self, *, left: bool) -> None:
        watch, self._watch = self._watch, None
        for chat_id in list(self._embedded):
            await self._unembed(chat_id)
        if watch and (viewing := watch.viewing_id):
            with suppress(DatabaseError):  # it expires by itself
                await _off_loop(lambda: viewings.end(viewing, left=left))
            await self._layer.group_discard(
                notifications.chat_group(watch.chat_id), self.channel_name
            )

    async def _embed(self, watch: Watch) -> None:
        chat_id, embedded = watch.chat_id, self._embedded
        parent = (await _off_loop(lambda: find_chat(chat_id))).parent_id
        has_room = chat_id in embedded or len(embedded) < MOST_EMBEDDED
        if self._watch and parent == self._watch.chat_id and has_room:
            await self._layer.group_add(notifications.chat_group(chat_id), self.channel_name)
            embedded[chat_id] = watch

    async def _unembed(self, chat_id: UUID) -> None:
        if self._embedded.pop(chat_id, None):
            await self._layer.group_discard(notifications.chat_group(chat_id), self.channel_name)

    async def _keep_page_current(self) -> None:
        try:
            while True:
                self._nudge.clear()
                due = time.monotonic() + HEARTBEAT
                if not self._framer.reader_is_behind:
                    await self._send_what_is_due()
                    chats_at = (watch.due_at for watch in self._watches if watch.stale)
                    texts_at = (watch.text_due_at for watch in self._watches)
                    due = min(self._heartbeat_at, self._feed_at, *chats_at, *texts_at)
                with suppress(TimeoutError):
                    async with asyncio.timeout(due - time.monotonic()):
                        await self._nudge.wait()
        except Exception as error:
            # The page reconnects and starts from what it has; silence would leave it stale.
            expected = isinstance(error, PermissionDenied | DatabaseError)
            level = logging.INFO if expected else logging.ERROR
            logger.log(level, "Closing a socket: %r", error, exc_info=not expected)
            await self.close()

    async def _send_what_is_due(self) -> None:
        beat = time.monotonic() >= self._heartbeat_at
        if beat:
            await _off_loop(self._check_session)
            # Some things change unannounced: a lease expires, or Redis was down.
            self._mark_feed_stale()
        for watch in self._watches:
            watch.stale |= beat
            await self._send_chat(watch)
        if time.monotonic() >= self._feed_at:
            await self._send_feed()
        if beat:
            self._heartbeat_at = time.monotonic() + HEARTBEAT
            news = {"type": "heartbeat", "access": self._access.stamp}
            await self._framer.send(news | _position(self._watch))

    def _check_session(self) -> None:
        """The handshake's check is not enough: a socket outlasts signing out."""
        user = user_of_session(self.scope["session"].session_key)
        if not user.is_authenticated or Access.of(user) != self._access:
            raise PermissionDenied

    def _read_access(self) -> Access:
        return Access.of(User.objects.filter(pk=cast(User, self.scope["user"]).pk).first())

    def _draw_feed(self, after: float) -> feed.Drawing:
        """A change of members notifies the feed, so a socket need not wait for a heartbeat."""
        if not self._access.staff and self._read_access() != self._access:
            raise PermissionDenied
        return feed.shared.begun_after(after, self._audience)

    async def _send_chat(self, watch: Watch) -> None:
        began = time.monotonic()
        watch.merge_deltas()
        frame: Frame = {}
        if watch.stale and began >= watch.due_at:
            watch.stale = False
            frame |= await _off_loop(watch.catch_up)
        if time.monotonic() >= watch.text_due_at:
            frame |= await asyncio.to_thread(watch.stream)
        if frame:
            await self._framer.send({"type": "chat", **_position(watch), **frame})
            # Rest for as long as drawing took, so that updates coalesce more as load rises.
            await asyncio.sleep(min(time.monotonic() - began, LONGEST_REST))

    def _mark_feed_stale(self) -> None:
        self._feed_changes[1:] = [time.monotonic()]

    async def _send_feed(self) -> None:
        drawing = await _off_loop(partial(self._draw_feed, self._feed_changes[0]))
        self._feed_changes = [
            notified for notified in self._feed_changes if notified >= drawing.begun_at
        ]
        if drawing.html != self._feed:
            self._feed = drawing.html
            await self._framer.send({"type": "feed", "html": drawing.html})
        if self._on_board and drawing.board not in ("", self._board):
            self._board = drawing.board
            await self._framer.send({"type": "board", "html": drawing.board})


def _position(watch: Watch | None) -> Frame:
    return {"watch": watch.name, "revision": watch.revision} if watch else {}


def _off_loop(work: Callable[[], T]) -> Awaitable[T]:
    return database_sync_to_async(work, thread_sensitive=False)()
