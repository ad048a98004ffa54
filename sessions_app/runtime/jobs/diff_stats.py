"""Counting a worktree's changed lines, for the sidebar."""

import hashlib
import logging

from sessions_app.actions.worktrees.diff_stats import store_measure
from sessions_app.git import changes
from sessions_app.git.command import GitError
from sessions_app.models import Worktree
from sessions_app.runtime.jobs.work import Work

logger = logging.getLogger(__name__)


def measure(work: Work) -> None:
    worktree = Worktree.objects.select_related("repository").get(id=work["worktree"])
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
