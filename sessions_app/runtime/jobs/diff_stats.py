"""Catching up with a worktree that may have changed: its lines, its results and its commands."""

import hashlib
import logging

from sessions_app.actions.worktrees.commands import store_suggestion
from sessions_app.actions.worktrees.diff_stats import store_measure
from sessions_app.actions.worktrees.remotes import keep_fetching
from sessions_app.git import changes
from sessions_app.git.errors import GitError
from sessions_app.git.refs import find_commit
from sessions_app.git.suggesting import suggest
from sessions_app.models import Repository, Worktree
from sessions_app.runtime.jobs.remotes import look_at_bases
from sessions_app.runtime.jobs.work import Work
from sessions_app.supervision import supervisor

logger = logging.getLogger(__name__)


def measure(work: Work) -> None:
    worktree = Worktree.objects.select_related("repository").get(id=work["worktree"])
    if worktree.state != Worktree.State.READY:
        return
    if worktree.files_identity:
        supervisor().look_at_files(worktree)
    if not worktree.repository.is_git:
        return
    keep_fetching(worktree.repository)
    try:
        if not worktree.is_linked or worktree.repository.kind == "bare":
            _look_for_commands(worktree.repository)
            look_at_bases(worktree.repository)
        position = changes.position(worktree.path, worktree.repository.path, worktree.base)
        found = changes.changes_since(worktree.path, position.fork_point)
    except (GitError, OSError) as error:
        logger.info("Could not measure %s: %s", worktree.path, type(error).__name__)
        return
    stamp = hashlib.blake2s(ascii((position, found)).encode(), digest_size=8).hexdigest()
    supervisor().look_ahead(worktree, position, stamp)
    store_measure(
        worktree.id,
        branch=position.branch,
        lines_added=sum(file.added for file in found.files),
        lines_removed=sum(file.removed for file in found.files),
        stamp=stamp,
    )


def _look_for_commands(repository: Repository) -> None:
    if (find_commit(repository.path, "HEAD") or "") != repository.suggestion.commit:
        store_suggestion(repository, suggest(repository.path))
