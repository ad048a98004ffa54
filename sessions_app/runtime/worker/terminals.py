"""Keeping the rows of this host's terminals in step with tmux."""

import asyncio
import time
from datetime import timedelta

from django.utils import timezone

from sessions_app.actions import services, terminals
from sessions_app.actions.sign_in import signed_in
from sessions_app.models import Terminal, Worktree
from sessions_app.processes.tmux import Pane
from sessions_app.queries.terminals import terminals_on
from sessions_app.rules.terminals import SIGN_IN_MINUTES, TerminalKind, TerminalState
from sessions_app.runtime.context import Context
from sessions_app.runtime.sandbox.adopting import adopt_network
from sessions_app.runtime.worker.chores import logging_faults, rest
from sessions_app.runtime.worker.shell_commands import copy_output

SOONEST, LATEST, WITH_NONE = 0.05, 2, 30  # seconds between two looks


class TerminalWatch:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._changed = asyncio.Event()
        self._any = True

    async def keep_watching(self) -> None:
        loop, changed_at = asyncio.get_running_loop(), 0.0
        self._context.terminals_changed = lambda: loop.call_soon_threadsafe(self._changed.set)
        while True:
            if self._changed.is_set():
                self._changed.clear()
                changed_at = time.monotonic()
            await logging_faults(self._look)
            # Most commands end soon, so the looks are close together after a start.
            pause = min(SOONEST + (time.monotonic() - changed_at) / 5, LATEST)
            await rest(pause if self._any else WITH_NONE, self._changed)

    async def _look(self) -> None:
        context, tmux = self._context, self._context.tmux
        # A row comes before its session, and is marked as running after it. Hence two reads.
        before = await context.db(terminals_on, context.host_id)
        panes = await asyncio.to_thread(tmux.panes) if tmux.socket.exists() else {}
        self._any = bool(panes)
        for terminal in before:
            if terminal.state != TerminalState.OPENING:
                await self._settle(terminal, panes.get(terminal.session))
        await self._tend_sandboxes(before)
        self._any |= await copy_output(context)
        if panes.keys() - {each.session for each in before}:
            after = await context.db(terminals_on, context.host_id)
            for name in panes.keys() - {each.session for each in after}:
                await asyncio.to_thread(tmux.close, name, context.timings.sigterm_grace)

    async def _tend_sandboxes(self, terminals: list[Terminal]) -> None:
        context = self._context
        for terminal in terminals:
            if not (worktree := terminal.worktree):
                continue
            if terminal.confined:
                if not context.mirrors.follows(worktree.id):
                    await asyncio.to_thread(adopt_network, context, worktree)
            elif terminal.kind == TerminalKind.SERVICE and worktree.is_confined:
                await context.db(services.confine_soon, worktree)  # the sandbox is required now

    async def _settle(self, terminal: Terminal, pane: Pane | None) -> None:
        db, ended = self._context.db, pane is None or pane.has_ended
        if terminal.state == TerminalState.RUNNING and ended:
            if terminal.kind == TerminalKind.SIGN_IN and pane and pane.exit_status == 0:
                await db(signed_in, terminal)
            await db(terminals.mark_ended, terminal, pane.exit_status if pane else None)
        is_spent = ended and terminal.kind == TerminalKind.SHELL and not terminal.error
        if terminal.kind == TerminalKind.SIGN_IN:
            is_spent = timezone.now() > terminal.created_at + timedelta(minutes=SIGN_IN_MINUTES)
        if is_spent or (terminal.worktree and terminal.worktree.state == Worktree.State.REMOVED):
            await db(terminals.remove_terminal, terminal)
