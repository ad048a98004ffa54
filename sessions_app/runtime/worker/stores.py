"""Looking after the stores of this host's repositories, even of those that nobody works in."""

import logging
from functools import partial
from pathlib import Path
from uuid import UUID

from sessions_app.git.errors import GitError
from sessions_app.git.snapshots import pruning
from sessions_app.git.snapshots.old_refs import move_old_refs
from sessions_app.git.snapshots.store import Store
from sessions_app.models import Repository, Worktree
from sessions_app.processes.threads import on_own_thread
from sessions_app.runtime.context import Context

logger = logging.getLogger(__name__)

EVERY = 60 * 60  # seconds


async def tend_stores(context: Context) -> None:
    for path, removed in (await context.db(_removed_worktrees, context.host_id)).items():
        try:
            await on_own_thread(partial(_tend, context, path, removed))
        except (GitError, OSError) as error:
            logger.warning("The snapshots of %s could not be tidied: %s", path, error)


def _removed_worktrees(host_id: UUID) -> dict[str, list[UUID]]:
    repositories = Repository.objects.filter(host=host_id)
    removed = Worktree.objects.filter(state=Worktree.State.REMOVED)
    return {
        each.path: list(removed.filter(repository=each).values_list("id", flat=True))
        for each in repositories
        if each.is_git
    }


def _tend(context: Context, repository: str, removed: list[UUID]) -> None:
    if Path(repository).is_dir():
        data = context.config.data
        store = Store(repository, data.stores)
        move_old_refs(store)
        # One that has a folder here again was recreated a moment ago.
        pruning.forget(store, *(each.hex for each in removed if not data.snapshots(each).exists()))
        pruning.prune(store, context.config.snapshot_bytes)
