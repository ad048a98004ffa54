"""Noticing that a worktree has vanished, come back, or changed branch behind our back."""

import asyncio
from uuid import UUID

from sessions_app.actions.worktrees import diff_stats
from sessions_app.git.checkout import checkout_stamp
from sessions_app.models import Worktree
from sessions_app.runtime.context import Context

NEW_PER_LOOK = 3


class FolderWatch:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._stamps: dict[UUID, object] = {}

    async def look(self) -> None:
        db = self._context.db
        worktrees = await db(diff_stats.watched_worktrees, self._context.host_id)
        stamps = await asyncio.to_thread(_stamps_of, worktrees)
        changed = []
        for worktree in worktrees:
            present = stamps[worktree.id] is not None
            if present == worktree.is_gone:
                await db(diff_stats.store_presence, worktree.id, present)
            if present and stamps[worktree.id] != self._stamps.get(worktree.id):
                changed.append(worktree)
        # After a start all are new, and measuring them at once would hold up the chats.
        postponed = [each.id for each in changed if each.id not in self._stamps][NEW_PER_LOOK:]
        for worktree in changed:
            if worktree.id not in postponed:
                await db(diff_stats.measure_soon, worktree)
        self._stamps = {id_: stamp for id_, stamp in stamps.items() if id_ not in postponed}


def _stamps_of(worktrees: list[Worktree]) -> dict[UUID, object]:
    return {w.id: checkout_stamp(w.path, is_git=w.repository.is_git) for w in worktrees}
