"""The snapshots on either side of each turn. They run beside the provider, and never fail it."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from datetime import datetime
from typing import Any
from uuid import UUID

from django.utils import timezone

from orca_web.platform.english import _
from orca_web.platform.text import storable
from sessions_app.actions.provider.leases import Reservation
from sessions_app.actions.provider.sync import Baseline
from sessions_app.actions.worktrees.diff_stats import store_tree_after, store_unprompted_turn
from sessions_app.git.errors import GitError
from sessions_app.git.snapshots.taking import KeptFor, Snapshots
from sessions_app.processes.threads import on_own_thread
from sessions_app.runtime.context import Context
from sessions_app.runtime.provider.carrying import Carrying

Taken = tuple[str, str]  # the moment, or why there is none


class TurnSnapshots:
    def __init__(
        self,
        context: Context,
        reservation: Reservation,
        wake: Callable[[], None],
        carrying: Carrying,
    ) -> None:
        self._context, self._wake, self._carrying = context, wake, carrying
        self._folder, self._worktree_id = reservation.folder, reservation.snapshots_of
        self._tasks: set[asyncio.Task[object]] = set()
        self._asked_for: UUID | None = None
        self._baseline: Baseline | None = None
        self._turn: UUID | None = None  # the message that began it
        self._last_turn: UUID | None = None
        self._unprompted: tuple[datetime, asyncio.Task[Taken]] | None = None
        self._just_ended: asyncio.Task[Taken] | None = None
        self._tree_before = self._last_tree_after = ""

    @property
    def wanted(self) -> bool:
        return self._worktree_id is not None

    def warm(self) -> None:
        """The first reads every file, so it is best done while the provider starts."""
        if self.wanted and not self._snapshots().has_index:
            self._begin(self._take(None))

    def ask_for_baseline(self, message_id: UUID | None) -> None:
        """After each sync. A message that waited for the last turn shares its snapshot."""
        shared, self._just_ended = self._just_ended, None
        if message_id and self._asked_for != message_id:
            self._asked_for = message_id
            self._begin(self._take_baseline(message_id, shared or self._take("turn")))

    def hand_over_baseline(self) -> Baseline | None:
        """Only once: if its message does not go now, the files may have changed by then."""
        baseline, self._baseline = self._baseline, None
        if baseline and baseline.message_id == self._asked_for:
            self._asked_for = None
        return baseline

    def turn_began(self, message_id: UUID, tree: str) -> None:
        self._turn, self._tree_before, self._last_turn = message_id, tree, message_id

    def agent_began(self) -> None:
        """It may begin a turn with no message, as when a command in the background ends."""
        if self._last_turn and not (self._turn or self._unprompted):
            self._unprompted = (timezone.now(), asyncio.create_task(self._take("turn")))

    def turn_ended(self) -> None:
        if self._unprompted and self._last_turn:
            self._begin(self._take_unprompted(self._last_turn, *self._unprompted))
            self._unprompted = None
        if self._turn:
            self._just_ended = asyncio.create_task(self._take("turn"))
            self._begin(self._take_after(self._turn, self._tree_before, self._just_ended))
            self._turn = None

    async def close(self) -> None:
        self.turn_ended()
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=self._context.timings.snapshot_patience)

    def _begin(self, work: Coroutine[Any, Any, object]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _take_baseline(self, message_id: UUID, taking: Awaitable[Taken]) -> None:
        baseline = Baseline(message_id, *await taking)
        if self._asked_for == message_id:
            self._baseline = baseline
            self._wake()

    async def _take_after(self, message_id: UUID, before: str, taking: Awaitable[Taken]) -> None:
        tree, _trouble = await taking
        changed = tree != before
        # The user's editor may have changed the files between two turns.
        measure = changed or tree != self._last_tree_after
        self._last_tree_after = tree
        await self._context.db(store_tree_after, message_id, tree, measure=measure)
        if changed:
            await self._prune()

    async def _take_unprompted(self, last: UUID, at: datetime, taking: Awaitable[Taken]) -> None:
        (before, _trouble), (after, _trouble) = await taking, await self._take("turn")
        if before != after:
            await self._context.db(store_unprompted_turn, last, at, before, after)
            await self._prune()

    async def _prune(self) -> None:
        budget = self._context.config.snapshot_bytes
        with suppress(GitError, OSError):
            await on_own_thread(lambda: self._snapshots().prune(budget))

    async def _take(self, keep: KeptFor | None) -> Taken:
        """One that is too slow goes on, and speeds up the next."""
        patience = self._context.timings.snapshot_patience
        try:
            async with asyncio.timeout(patience):
                await self._carrying.before_snapshot()
                return (await on_own_thread(lambda: self._snapshots().take(keep))).moment, ""
        except TimeoutError:
            return "", _("it took more than %(seconds)g seconds.") % {"seconds": patience}
        except Exception as error:
            return "", storable(self._context.redact(str(error)))

    def _snapshots(self) -> Snapshots:
        assert self._worktree_id
        return Snapshots(self._folder, self._context.config.data.snapshots(self._worktree_id))
