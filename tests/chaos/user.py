"""Someone who writes to one chat, and sees to the messages that wait for them."""

import asyncio
import itertools
import time
from contextlib import suppress
from random import Random

from tests.chaos.client import PATIENCE, Client
from tests.chaos.record import Record, Sent

LOOK_EVERY = 1.0
LONGEST_THOUGHT = 10.0
MOST_WAITING = 8
MOST_RETRIES = 5
STEERING_SHARE = 0.15


class User:
    def __init__(self, chat: str, chat_id: str, client: Client, record: Record, seed: int) -> None:
        self.chat = chat
        self.chat_id = chat_id
        self._client = client
        self._record = record
        self._dice = Random(f"{seed} {chat}")
        self._numbers = itertools.count(1)
        self._steps = itertools.count()
        self._waiting: list[tuple[str, Sent, int]] = []  # with the id and the retries so far
        self._urge = asyncio.Event()
        self._finishing = False

    def urge(self) -> None:
        """Send something now, so that a fault finds a message on its way."""
        self._urge.set()

    def finish(self) -> None:
        self._finishing = True
        self._urge.set()

    async def act(self) -> None:
        progress_at = time.monotonic()
        self.urge()
        while time.monotonic() - progress_at < PATIENCE:
            pause = LOOK_EVERY if self._waiting else self._dice.uniform(0, LONGEST_THOUGHT)
            with suppress(TimeoutError):
                async with asyncio.timeout(pause):
                    await self._urge.wait()
            wants_to_write = self._urge.is_set() or not self._waiting
            self._urge.clear()
            if wants_to_write and not self._finishing and len(self._waiting) < MOST_WAITING:
                await self._write()
            elif await self._look() or not self._waiting:
                progress_at = time.monotonic()
            if self._finishing and not self._waiting:
                return

    async def _write(self) -> None:
        for _ in range(self._dice.choice([1, 1, 2, 4])):
            text = f"message {next(self._numbers)} for {self.chat}"
            path = f"/chats/{self.chat_id}/messages"
            message = await self._client.post(path, self._dice, text=text)
            assert "id" in message, f"{text} was refused: {message}"
            step = next(self._steps)
            sent = Sent(self.chat, text, queued=step, released=step)
            self._record.sent.append(sent)
            self._waiting.append((message["id"], sent, 0))

    async def _look(self) -> bool:
        """Returns whether any message has reached an outcome."""
        settled = False
        for waiting in list(self._waiting):
            message_id, sent, retries = waiting
            path = f"/messages/{message_id}"
            message = await self._client.get(path)
            if message["state"] == "queued" and message["paused"]:
                await self._client.post(f"{path}/send-now", self._dice)
                sent.released = next(self._steps)
                continue
            first = waiting is self._waiting[0]  # steering any other would overtake, as it should
            if first and message["state"] == "queued" and self._dice.random() < STEERING_SHARE:
                await self._client.post(f"{path}/send-now", self._dice)
                sent.released = next(self._steps)  # it may have been paused since we looked
            if message["state"] in ("queued", "sending"):
                break
            settled = True
            self._waiting.remove(waiting)
            # Never an unconfirmed one: the agent may have it.
            if message["state"] == "rejected" and retries < MOST_RETRIES:
                again = await self._client.post(f"{path}/retry", self._dice)
                sent.queued = sent.released = next(self._steps)
                self._waiting.append((again["id"], sent, retries + 1))
        return settled
