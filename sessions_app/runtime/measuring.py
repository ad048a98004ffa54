"""Measuring worktrees on at most one of the pool's threads, so that wakes always find one free."""

import hashlib
import logging
import threading
from functools import partial
from uuid import UUID

from orca_web.outages import insisting
from sessions_app.actions.measuring import store_measure
from sessions_app.git import changes
from sessions_app.git.command import GitError
from sessions_app.models import Worktree

logger = logging.getLogger(__name__)

_wanted: set[UUID] = set()
_measuring = threading.Lock()


def measure(worktree_id: UUID, stopping: threading.Event) -> None:
    """Returns at once if another thread is measuring; that one then takes this worktree too."""
    _wanted.add(worktree_id)
    while _wanted and _measuring.acquire(blocking=False):
        try:
            if _wanted:
                insisting(partial(_measure, _wanted.pop()), until=stopping)
        finally:
            _measuring.release()


def _measure(worktree_id: UUID) -> None:
    worktree = Worktree.objects.select_related("repository").get(id=worktree_id)
    if worktree.state != Worktree.State.READY:
        return
    try:
        position = changes.position(worktree.path, worktree.repository.path, worktree.base)
        found = changes.changes_since(worktree.path, position.fork_point)
    except (GitError, OSError) as error:
        logger.info("Could not measure %s: %s", worktree.path, type(error).__name__)
        return
    store_measure(
        worktree.id,
        branch=position.branch,
        lines_added=sum(file.added for file in found.files),
        lines_removed=sum(file.removed for file in found.files),
        stamp=hashlib.blake2s(ascii((position, found)).encode(), digest_size=8).hexdigest(),
    )
