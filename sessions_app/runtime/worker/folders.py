"""Noticing that a worktree has vanished or come back, or that it or its base has changed."""

import asyncio
import time
from functools import cache
from uuid import UUID

from sessions_app.actions.worktrees import diff_stats
from sessions_app.git.checkout import base_stamp, checkout_stamp
from sessions_app.git.snapshots.store import common_folder
from sessions_app.git.stamps import folder_stamp
from sessions_app.models import Worktree
from sessions_app.runtime.context import Context

NEW_PER_LOOK = 3
WALKS_PER_LOOK, SHARE_OF_TIME = 10, 0.005  # for going through worktrees' files


class FolderWatch:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._stamps: dict[UUID, object] = {}
        self._digests: dict[UUID, int] = {}
        self._walk_at: dict[UUID, float] = {}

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
        measured = {w.id for w in worktrees if w.repository.is_git and self._stamps.get(w.id)}
        await self._look_for_edits([w for w in worktrees if w.files_identity or w.id in measured])

    async def _look_for_edits(self, checked: list[Worktree]) -> None:
        """An edit from outside Orca outdates a count of lines, a result or a forecast too."""
        due = [each for each in checked if time.monotonic() >= self._walk_at.get(each.id, 0)]
        for worktree in sorted(due, key=lambda each: self._walk_at.get(each.id, 0))[
            :WALKS_PER_LOOK
        ]:
            digest, spent = await asyncio.to_thread(_timed_digest, worktree.path)
            self._walk_at[worktree.id] = time.monotonic() + spent * len(checked) / SHARE_OF_TIME
            if digest != self._digests.get(worktree.id):
                self._digests[worktree.id] = digest
                await self._context.db(diff_stats.measure_soon, worktree)


def _timed_digest(folder: str) -> tuple[int, float]:
    began = time.thread_time()
    return folder_stamp(folder).digest, time.thread_time() - began


def _stamps_of(worktrees: list[Worktree]) -> dict[UUID, object]:
    """None for one that is missing."""
    stamps: dict[UUID, object] = {}
    of_base = cache(_base_stamp)
    for each in worktrees:
        stamp = checkout_stamp(each.path, is_git=each.repository.is_git)
        if stamp and each.is_linked:
            stamp += of_base(each.repository.path, each.base)
        stamps[each.id] = stamp
    return stamps


def _base_stamp(repository: str, base: str) -> list[list[int]]:
    try:
        return base_stamp(common_folder(repository), base)
    except OSError:
        return []
