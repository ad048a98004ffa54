"""Noticing that a worktree has vanished, come back, or changed branch behind our back."""

import asyncio
from uuid import UUID

from sessions_app.actions import measuring
from sessions_app.git.checkout import checkout_stamp
from sessions_app.models import Worktree
from sessions_app.runtime.context import Context


class FolderWatch:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._stamps: dict[UUID, object] = {}

    async def look(self) -> None:
        db = self._context.db
        worktrees = await db(measuring.watched_worktrees, self._context.host_id)
        stamps = await asyncio.to_thread(_stamps_of, worktrees)
        for worktree in worktrees:
            present = stamps[worktree.id] is not None
            if present == worktree.is_gone:
                await db(measuring.store_presence, worktree.id, present)
            if present and stamps[worktree.id] != self._stamps.get(worktree.id):
                await db(measuring.measure_soon, worktree)
        self._stamps = stamps


def _stamps_of(worktrees: list[Worktree]) -> dict[UUID, object]:
    return {w.id: checkout_stamp(w.path, is_git=w.repository.is_git) for w in worktrees}
