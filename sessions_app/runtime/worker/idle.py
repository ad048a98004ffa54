"""Which idle providers to let go."""

import time
from collections.abc import Collection, Iterable
from uuid import UUID

from orca_web.platform.config import Config
from sessions_app.runtime.provider.run import Run


def retire_idle(runs: Iterable[Run], held: Collection[UUID], config: Config) -> None:
    now = time.monotonic()
    idle = []
    for run in runs:
        if run.claim.chat_id in held or run.confined:  # its supervisor ends a reviewer
            run.active_at = now
        elif now < run.spared_until:
            continue
        elif run.idle and now - run.active_at >= config.idle_seconds:
            run.retire_if_unwanted()
        elif run.idle:
            idle.append(run)
    if config.max_idle_providers:
        idle.sort(key=lambda run: (run.used, run.active_at), reverse=True)
        for run in idle[config.max_idle_providers :]:
            run.retire_if_unwanted()


def make_room(runs: Collection[Run], held: Collection[UUID], shortage: int) -> None:
    """A message comes before a warm provider, even a held one: an open tab must not block work."""
    placed = [run for run in runs if not run.confined]
    idle = [run for run in placed if run.idle and not run.leaving]
    now = time.monotonic()
    idle.sort(key=lambda r: (now < r.spared_until, r.claim.chat_id in held, r.used, r.active_at))
    on_their_way = sum(run.leaving for run in placed)
    for run in idle[: max(shortage - on_their_way, 0)]:
        run.give_way()
