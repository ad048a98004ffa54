"""Holding this host's sandboxes to their limits, and clearing up after each."""

import asyncio
import logging
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from uuid import UUID

import psutil

from sessions_app.actions.chats.journal import add_notice
from sessions_app.actions.transaction import changing, in_lock_order
from sessions_app.git.placeholders import remove_stand_ins
from sessions_app.models import Chat, Worktree
from sessions_app.processes.loopback import namespace_of, processes_in
from sessions_app.processes.sandbox import discard
from sessions_app.runtime.context import Context
from sessions_app.runtime.sandbox.folders import SandboxFolder
from sessions_app.runtime.sandbox.git import GitWatch
from sessions_app.runtime.sandbox.limits import Limits
from sessions_app.runtime.sandbox.networks import Network

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Watched:
    network: Network
    namespace: int
    files: Path
    limits: Limits


class SandboxWatch:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._watched: dict[int, Watched] = {}  # by the pid of its holder
        self._git, self._were_busy = GitWatch(context), set[int]()

    async def clear_leftovers(self) -> None:
        """Of a worker that was killed."""
        if self._context.config.sandboxes_dir.exists():
            for each in (await self._context.db(_paths, self._context.host_id)).items():
                if SandboxFolder.of(self._context.config, each[0]).scratches.exists():
                    self._git.look_at(*each)
                await asyncio.to_thread(self._clear, *each)

    async def look(self) -> None:
        for network in self._context.networks.open():
            if network.pid not in self._watched:
                await self._begin(network)
        if not self._watched:
            return
        census, were_busy = await asyncio.to_thread(self._census), self._were_busy
        self._were_busy = {watched.namespace for watched, _holder, others in census if others}
        for watched, holder, others in census:
            if others or not holder or watched.namespace in were_busy:
                self._git.look_at(watched.network.worktree_id, watched.files)
            if not holder:
                _kill(others)  # it was killed, and they are cut off
                del self._watched[watched.network.pid]
                self._context.networks.forget(watched.network)
                await asyncio.to_thread(self._clear, watched.network.worktree_id, watched.files)
            elif others:
                await self._enforce(watched, others)

    def clear_idle(self) -> None:
        """As the worker stops, since no other may come to do it."""
        for watched, _holder, others in self._census():
            if not others:
                remove_stand_ins(watched.files)

    async def _begin(self, network: Network) -> None:
        context = self._context
        own = SandboxFolder.of(context.config, network.worktree_id).path
        files = (await context.db(_paths, context.host_id)).get(network.worktree_id, own)
        limits = await asyncio.to_thread(Limits, context.config, [files, own])
        namespace = namespace_of(network.pid) or 0
        self._watched[network.pid] = Watched(network, namespace, files, limits)

    def _census(self) -> list[tuple[Watched, list[psutil.Process], list[psutil.Process]]]:
        if not self._watched:
            return []
        found = processes_in({each.namespace for each in self._watched.values()})
        return [
            (
                watched,
                [each for each in found[watched.namespace] if each.pid == pid],
                [each for each in found[watched.namespace] if each.pid != pid],
            )
            for pid, watched in self._watched.items()
        ]

    async def _enforce(self, watched: Watched, processes: list[psutil.Process]) -> None:
        excess, culprits = await asyncio.to_thread(watched.limits.enforce, processes)
        if excess:
            logger.warning("In %s: %s", watched.files, excess)
            _kill(culprits)
            await self._context.db(_tell_chats, watched.network.worktree_id, excess)

    def _clear(self, worktree_id: UUID, files: Path) -> None:
        folder = SandboxFolder.of(self._context.config, worktree_id)
        if folder.scratches.exists():
            with folder.loopback.locked():
                if not folder.loopback.pid():
                    remove_stand_ins(files)
                    discard(folder.scratches)


def _kill(processes: list[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.kill()


def _paths(host_id: UUID) -> dict[UUID, Path]:
    worktrees = Worktree.objects.filter(repository__host=host_id)
    return {id_: Path(path) for id_, path in worktrees.values_list("id", "path")}


def _tell_chats(worktree_id: UUID, text: str) -> None:
    chats = Chat.objects.listed().filter(worktree=worktree_id, archived_at=None)
    for chat_id in in_lock_order(chats):
        with changing(chat_id) as chat:
            if chat.wants_sandbox:
                add_notice(chat, text, warning=True)
