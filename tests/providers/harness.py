"""Joins an adapter to its real process, and lets a test wait for events."""

import json
import queue
import subprocess
import threading
import uuid
from collections.abc import Callable

from sessions_app.processes.process_tree import Root, end_tree
from sessions_app.providers.contract import Adapter, Launch, Output, Write
from sessions_app.providers.events import Event, OptionAnswered, TurnEnded

PATIENCE_SECONDS = 90


class RunningAgent:
    """Frames are translated only while the test waits, so it decides what has been seen."""

    def __init__(self, adapter: Adapter, launch: Launch) -> None:
        self.adapter = adapter
        self.events: list[Event] = []
        self._next_unseen = 0
        self._lines: queue.Queue[bytes] = queue.Queue()
        self.process = subprocess.Popen(
            adapter.command(),
            cwd=launch.folder,
            env=adapter.environment(),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
        self._root = Root.of(self.process.pid)
        threading.Thread(target=self._read, daemon=True).start()
        self.apply(adapter.open())

    def apply(self, outputs: list[Output]) -> None:
        for output in outputs:
            if isinstance(output, Write):
                self.process.stdin.write(json.dumps(output.frame).encode() + b"\n")
                self.process.stdin.flush()
            else:
                self.events.append(output)

    def send(self, text: str) -> str:
        message_id = str(uuid.uuid4())
        self.apply(self.adapter.send(message_id, text))
        return message_id

    def answer(self, request, decision, answers=None, note="") -> None:
        self.apply(self.adapter.answer(request.key, decision, answers or {}, note))

    def cancel(self) -> None:
        self.apply(self.adapter.cancel())

    def sync(self) -> None:
        """After this, the agent has read all that was written to it."""
        self.apply(self.adapter.set_option("effort", "high"))
        self.next(OptionAnswered)

    def run_turn(self, text: str) -> TurnEnded:
        self.send(text)
        return self.next(TurnEnded)

    def next(self, kind: type, wanted: Callable[[Event], bool] = lambda event: True):
        """The first such event after the one that was last waited for."""
        while True:
            while self._next_unseen == len(self.events):
                self._receive()
            event = self.events[self._next_unseen]
            self._next_unseen += 1
            if isinstance(event, kind) and wanted(event):
                return event

    def seen(self, kind: type, wanted: Callable[[Event], bool] = lambda event: True):
        """The first such event of all, for those that come in no fixed order."""
        while not (found := [event for event in self.all(kind) if wanted(event)]):
            self._receive()
        return found[0]

    def all(self, *kinds: type) -> list:
        return [event for event in self.events if isinstance(event, kinds)]

    def close(self) -> None:
        """On SIGTERM an agent ends its commands and saves its transcript."""
        self.process.terminate()
        try:
            self.process.wait(PATIENCE_SECONDS)
        finally:
            self.process.kill()
            # As the runtime does. A sandbox that Codex was just starting would wait for ever.
            end_tree(f"TEST_AGENT_{uuid.uuid4().hex}", [self._root])
            self.process.stdin.close()
            self.process.stderr.close()

    def _receive(self) -> None:
        try:
            line = self._lines.get(timeout=PATIENCE_SECONDS)
        except queue.Empty:
            raise AssertionError(f"The agent fell silent after {self.events}") from None
        assert line, f"The agent exited after {self.events}: {self.process.stderr.read()}"
        self.apply(self.adapter.receive(json.loads(line)))

    def _read(self) -> None:
        with self.process.stdout as output:
            for line in output:
                self._lines.put(line)
        self._lines.put(b"")
