"""Commands and subagents that go on after their turn."""

from functools import partial

from sessions_app.providers.codex.content import Content
from sessions_app.providers.contract import Output
from sessions_app.providers.events import BackgroundTasks, ToolFinished
from sessions_app.providers.rpc import Peer, Reply


class Background:
    def __init__(self, peer: Peer, content: Content) -> None:
        self._peer = peer
        self._content = content
        self._commands: set[str] = set()  # those that earlier turns left running
        self._count = 0
        self.subagents: dict[str, str] = {}  # the running turn of each, by its thread

    def recount(self) -> list[Output]:
        self._commands &= self._content.commands
        before, self._count = self._count, len(self._commands) + len(self.subagents)
        return [] if self._count == before else [BackgroundTasks(self._count)]

    def adopt(self, thread: str) -> list[Output]:
        """Not every command that is open still runs: Codex may never report one's end."""
        self._commands = self._content.commands
        if not self._commands or self.subagents:
            return self.recount()
        listed = partial(self._listed, set(self._commands))
        asking = self._peer.ask("thread/backgroundTerminals/list", {"threadId": thread}, listed)
        return [*self.recount(), asking]

    def _interrupt_subagents(self) -> list[Output]:
        turns = self.subagents.items()
        return [self._peer.ask("turn/interrupt", {"threadId": t, "turnId": i}) for t, i in turns]

    def dismiss_subagents(self) -> tuple[list[Output], set[str]]:
        """Also returns the threads of all that there have been, which may be given more work."""
        outputs = self._interrupt_subagents()
        threads = self._content.subagent_threads | self.subagents.keys()
        self.subagents.clear()
        return outputs + self.recount(), threads

    def end(self, thread: str, *, earlier_too: bool) -> list[Output]:
        """An interrupt spares all of these, even the command that the turn was waiting for."""
        spared = set() if earlier_too else set(self._commands)
        outputs = self._interrupt_subagents()
        outputs += [self._end_commands(each, spared) for each in (thread, *self.subagents)]
        ended = self._content.commands - spared
        outputs += [ToolFinished(key, "", failed=True) for key in ended]
        self._content.forget(ended)
        self.subagents.clear()
        return outputs + self.recount()

    def _end_commands(self, thread: str, spared: set[str]) -> Output:
        ask, params = self._peer.ask, {"threadId": thread}
        if not spared:
            return ask("thread/backgroundTerminals/clean", params)

        def terminate(reply: Reply) -> list[Output]:
            return [
                ask("thread/backgroundTerminals/terminate", params | {"processId": e["processId"]})
                for e in reply.result.get("data", ())
                if e["itemId"] not in spared
            ]

        return ask("thread/backgroundTerminals/list", params, terminate)

    def _listed(self, asked_about: set[str], reply: Reply) -> list[Output]:
        running = {terminal["itemId"] for terminal in reply.result.get("data", ())}
        gone = (asked_about & self._content.commands) - running
        self._content.forget(gone)
        return [*(ToolFinished(key, "") for key in gone), *self.recount()]
