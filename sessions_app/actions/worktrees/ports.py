"""Giving a worktree its block of ports. This runs on its host, which can see the busy ones."""

import random
from uuid import UUID

from django.db import transaction

from sessions_app.models import Host, Worktree
from sessions_app.processes.listeners import first_ephemeral_port, is_taken
from sessions_app.rules.ports import block, blocks_below
from sessions_app.rules.worktrees import WorktreeState


def port_variables(worktree: Worktree) -> dict[str, str]:
    """For its setup, terminals and agents. They start even if the host has no block left."""
    port = worktree.port or give_ports(worktree.id, worktree.repository.host_id)
    if not worktree._state.adding:
        worktree.port = port
    return {"WORKTREE_PORT": str(port)} if port else {}


@transaction.atomic
def give_ports(worktree_id: UUID, host_id: UUID) -> int | None:
    """The first of its block, which it keeps. A checkout with no row, as in a landing, borrows."""
    Host.objects.select_for_update(no_key=True).get(id=host_id)
    this = Worktree.objects.filter(id=worktree_id)
    if not (port := this.values_list("port", flat=True).first()):
        port = _free_block(host_id) or _reclaimed_block(host_id)
        this.update(port=port, port_host=host_id)
    return port


def _free_block(host_id: UUID) -> int | None:
    given = set(Worktree.objects.filter(port_host=host_id).values_list("port", flat=True))
    firsts = [first for first in blocks_below(first_ephemeral_port()) if first not in given]
    # Another Orca on this machine has blocks too, and we see only those that are in use.
    random.shuffle(firsts)
    return next(filter(_is_quiet, firsts), None)


def _reclaimed_block(host_id: UUID) -> int | None:
    """A removed worktree keeps its block for as long as can be, since it may be recreated."""
    removed = Worktree.objects.filter(port_host=host_id, state=WorktreeState.REMOVED)
    for worktree in removed.exclude(port=None).order_by("created_at"):
        if _is_quiet(worktree.port) and removed.filter(id=worktree.id).update(port=None):
            return worktree.port
    return None


def _is_quiet(first: int | None) -> bool:
    return not any(map(is_taken, block(first)))
