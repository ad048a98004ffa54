"""When a sandboxed run's commits are carried out. It happens beside the run, which never waits."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from sessions_app.actions.provider.recording import News
from sessions_app.models import Worktree
from sessions_app.providers import events
from sessions_app.runtime.context import Context
from sessions_app.runtime.sandbox.git import exchange, exchange_aside

BEFORE_STEERING = 1  # seconds


class Carrying:
    """Without a worktree it does nothing."""

    def __init__(
        self, context: Context, worktree: Worktree | None, wake: Callable[[], None]
    ) -> None:
        self._context, self._worktree, self._wake = context, worktree, wake
        self._after_tools: asyncio.Task[None] | None = None
        self._again = False
        self._after_turn: asyncio.Task[None] | None = None
        self._held: list[News] = []

    def tool_finished(self) -> None:
        self._again = True
        if self._worktree and (not self._after_tools or self._after_tools.done()):
            self._after_tools = asyncio.create_task(self._keep_up())

    def turn_ended(self) -> None:
        if self._worktree:
            self._after_turn = asyncio.create_task(self._finish())
            self._after_turn.add_done_callback(lambda _task: self._wake())

    def storable(self, news: list[News]) -> list[News]:
        """A turn's end, and all after it, waits here: whatever follows a turn needs its commits."""
        news, self._held = [*self._held, *news], []
        if self._after_turn and not self._after_turn.done():
            for at, each in enumerate(news):
                if isinstance(each, events.TurnEnded):
                    self._held = news[at:]
                    return news[:at]
        return news

    async def before_message(self) -> None:
        await self._exchange(BEFORE_STEERING)

    async def before_snapshot(self) -> None:
        if self._after_turn and not self._after_turn.done():
            await asyncio.shield(self._after_turn)
        else:
            await self._exchange(None)

    def before_our_tool(self) -> None:
        """On the tool's own thread."""
        if self._worktree:
            exchange(self._context, self._worktree, at_rest=True)

    async def close(self) -> None:
        """The process is gone. Nothing is held back afterwards."""
        if self._after_turn:
            await self._after_turn
        await self._finish()

    async def _keep_up(self) -> None:
        while self._again:
            self._again = False
            await self._exchange(None)

    async def _finish(self) -> None:
        await self._exchange(self._context.timings.carrying_patience, at_rest=True)

    async def _exchange(self, patience: float | None, *, at_rest: bool = False) -> None:
        """One that is too slow goes on."""
        if self._worktree:
            with suppress(TimeoutError):
                async with asyncio.timeout(patience):
                    await exchange_aside(self._context, self._worktree, at_rest=at_rest)
