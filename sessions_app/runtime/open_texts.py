"""Text that is still streaming. It goes to the page at once, and to the database a beat later."""

import math
import time
from dataclasses import dataclass

from sessions_app import bells
from sessions_app.actions.changes import Claim
from sessions_app.actions.journal import item_key
from sessions_app.actions.recording import TextSoFar
from sessions_app.providers.events import TextDelta, TextKind
from sessions_app.runtime.context import Timings


@dataclass
class _Text:
    kind: TextKind
    text: str
    published: int = 0
    stored: int = 0


class OpenTexts:
    def __init__(self, claim: Claim, timings: Timings) -> None:
        self._claim = claim
        self._timings = timings
        self._texts: dict[str, _Text] = {}
        self._published_at = self._stored_at = -math.inf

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
        behind = any(text.published < len(text.text) for text in self._texts.values())
        return self._published_at + self._timings.publish_text if behind else math.inf

    @property
    def store_at(self) -> float:
        behind = any(text.stored < len(text.text) for text in self._texts.values())
        return self._stored_at + self._timings.store_text if behind else math.inf

    def publish(self) -> None:
        self._published_at = time.monotonic()
        for key, text in self._texts.items():
            if rest := text.text[text.published :]:
                item = item_key(self._claim.fence, key)
                bells.text_streamed(self._claim.chat_id, item, text.published, rest)
                text.published = len(text.text)

    def take_unstored(self) -> list[TextSoFar]:
        self._stored_at = time.monotonic()
        unstored = []
        for key, text in self._texts.items():
            if text.stored < len(text.text):
                text.stored = len(text.text)
                unstored.append(TextSoFar(key, text.kind, text.text))
        return unstored
