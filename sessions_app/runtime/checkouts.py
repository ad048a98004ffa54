"""Making the worktrees and clones that users have asked for."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from sessions_app.actions.cloning import finish_clone
from sessions_app.actions.repositories import finish_building
from sessions_app.git import cloning
from sessions_app.git.command import GitError
from sessions_app.git.worktrees import WorktreePlan, create_worktree
from sessions_app.models import Clone, Worktree
from sessions_app.rules.text import storable
from sessions_app.runtime.context import Context
from sessions_app.runtime.stopping import is_called_off
from sessions_app.runtime.threads import on_own_thread

_builders = ThreadPoolExecutor(2, "checkout")


async def build(context: Context, worktree: Worktree) -> None:
    plan, error = WorktreePlan(worktree.path, worktree.branch, worktree.start), ""
    try:
        await asyncio.get_running_loop().run_in_executor(
            _builders, create_worktree, worktree.repository.path, plan
        )
    except (GitError, OSError) as failure:
        error = context.redact(str(failure))
    await context.db(finish_building, worktree.id, error)


async def clone(context: Context, wanted: Clone) -> None:
    made, error = None, ""
    try:
        stop = partial(is_called_off, Clone.objects.filter(id=wanted.id).exclude(ended_at=None))
        cloned = partial(cloning.clone, wanted.url, wanted.path, wanted.id.hex, stop)
        made = await on_own_thread(cloned)
    except (GitError, OSError) as failure:
        error = storable(context.redact(str(failure)))
    await context.db(finish_clone, wanted.id, made, error)
