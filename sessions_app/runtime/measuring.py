"""Measuring worktrees on at most one of the pool's threads, so that wakes always find one free."""

import logging
import threading
from uuid import UUID

from sessions_app.actions.measuring import store_measure
from sessions_app.git import changes
from sessions_app.git.command import GitError
from sessions_app.models import Worktree

logger = logging.getLogger(__name__)

_wanted: set[UUID] = set()
_measuring = threading.Lock()


def measure(worktree_id: UUID) -> None:
    """Returns at once if another thread is measuring; that one then takes this worktree too."""
    _wanted.add(worktree_id)
    while _wanted and _measuring.acquire(blocking=False):
        try:
            if _wanted:
                _measure(_wanted.pop())
        finally:
            _measuring.release()


def _measure(worktree_id: UUID) -> None:
    worktree = Worktree.objects.select_related("repository").get(id=worktree_id)
    if worktree.state != Worktree.State.READY:
        return
    try:
        found = changes.measure(worktree.path, worktree.repository.path)
    except GitError as error:
        logger.info("Could not measure %s: %s", worktree.path, error.code)
    else:
        store_measure(worktree, found.branch, found.added, found.removed)
