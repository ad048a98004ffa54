"""Text that is still streaming. It goes to the page at once, and to the database a beat later."""

import asyncio
import math
import time
from collections.abc import Iterable
from dataclasses import dataclass

from sessions_app import notifications
from sessions_app.actions.chats.journal import item_key
from sessions_app.actions.provider.recording import TextSoFar
from sessions_app.actions.provider.streaming import Growth, store_growth
from sessions_app.providers.events import TextDelta, TextKind
from sessions_app.rules.lease import Claim
from sessions_app.runtime.context import Database, Timings

# The web process has writes of its own, and on SQLite it needs a gap to find the lock free.
AT_A_TIME, GAP = 20, 0.015  # texts, seconds


@dataclass
class _Text:
    kind: TextKind
    text: str
    published: int = 0
    stored: int = 0


class OpenTexts:
    def __init__(self, claim: Claim, timings: Timings) -> None:
        self.claim = claim
        self._timings = timings
        self._texts: dict[str, _Text] = {}
        self._published_at = -math.inf

    def add(self, delta: TextDelta) -> bool:
        """Returns whether this begins a text."""
        begins = delta.key not in self._texts
        self._texts.setdefault(delta.key, _Text(delta.kind, "")).text += delta.text
        return begins

    def close(self, key: str) -> None:
        self._texts.pop(key, None)

    def close_all(self) -> list[TextSoFar]:
        unstored = self.take_unstored()
        self._texts.clear()
        return unstored

    @property
    def publish_at(self) -> float:
        return self._published_at + self._timings.publish_text if self._unpublished() else math.inf

    def publish(self) -> None:
        self._published_at = time.monotonic()
        for key, text in self._unpublished():
            item, rest = item_key(self.claim.fence, key), text.text[text.published :]
            notifications.text_streamed(self.claim.chat_id, item, text.published, rest)
            text.published = len(text.text)

    def take_unstored(self) -> list[TextSoFar]:
        """For a sync, which insists until they are stored."""
        unstored = []
        for key, text in self._texts.items():
            if text.stored < len(text.text):
                text.stored = len(text.text)
                unstored.append(TextSoFar(key, text.kind, text.text))
        return unstored

    def growth(self) -> list[Growth]:
        behind = ((key, text) for key, text in self._texts.items() if text.stored < len(text.text))
        return [Growth(self.claim, key, text.text) for key, text in behind]

    def note_stored(self, growth: Growth) -> None:
        self.publish()
        if text := self._texts.get(growth.key):
            text.stored = max(text.stored, len(growth.text))
            text.published = max(text.published, len(growth.text))
            item = item_key(self.claim.fence, growth.key)
            notifications.text_stored(self.claim.chat_id, item, len(growth.text))

    def _unpublished(self) -> list[tuple[str, _Text]]:
        if not notifications.is_watched(self.claim.chat_id):
            return []
        return [(key, text) for key, text in self._texts.items() if text.published < len(text.text)]


async def store_all(db: Database, of_runs: Iterable[OpenTexts]) -> None:
    """Apart from the runs, so that none of them holds its deltas back for the database."""
    by_claim = {texts.claim: texts for texts in of_runs}
    grown = [each for texts in by_claim.values() for each in texts.growth()]
    for at in range(0, len(grown), AT_A_TIME):
        await asyncio.sleep(GAP if at else 0)
        for each in await db(store_growth, grown[at : at + AT_A_TIME]):
            by_claim[each.claim].note_stored(each)
