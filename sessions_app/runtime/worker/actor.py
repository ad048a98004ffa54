from uuid import UUID

from sessions_app.actions.provider import leases
from sessions_app.queries import problems
from sessions_app.runtime.context import Context, boot_id
from sessions_app.runtime.provider.run import Run


class Actor:
    """A chat's one queue in this worker. It lives for as long as the chat needs a provider."""

    def __init__(self, context: Context, chat_id: UUID) -> None:
        self._context = context
        self._chat_id = chat_id
        self._woken = True
        self._shutting_down = False
        self.run: Run | None = None

    def wake(self) -> None:
        if self.run:
            self.run.wake()
        else:
            self._woken = True

    def shut_down(self) -> None:
        self._shutting_down = True
        if self.run:
            self.run.interrupt(problems.shut_down())

    async def act(self) -> None:
        while self._woken and self._context.accepting:
            self._woken = False
            if run := await self.ensure_provider():
                await run.live()
                self.run, self._woken = None, True

    async def ensure_provider(self) -> Run | None:
        """The only way to a spawn. The lease makes a second call, here or elsewhere, do nothing."""
        context = self._context
        reservation = await context.db(leases.reserve, self._chat_id, context.worker_id, boot_id())
        if reservation:
            self.run = Run(context, reservation)
            if self._shutting_down:
                self.run.interrupt(problems.shut_down())
        return self.run
