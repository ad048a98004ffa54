"""What an imported conversation says of itself, in the same words for every agent."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from orca_web.platform.english import _
from sessions_app.providers.contract import MALFORMED, Json, Recorded
from sessions_app.providers.events import Event, Notice, TextFinished


@dataclass
class Losses:
    """Counts what could not be brought in."""

    entries: int = 0
    attachments: int = 0
    subagents: int = 0
    has_gaps: bool = False

    @contextmanager
    def counting(self) -> Iterator[None]:
        try:
            yield
        except (*MALFORMED, RecursionError):
            self.entries += 1

    def told(self) -> Iterator[Recorded]:
        if self.has_gaps:
            words = _("Part of this conversation is missing from the agent's own files.")
            yield Recorded("", Notice("gaps", words, warning=True))
        counts = {
            _("Entries that Orca could not read, though the agent may have them: %(count)s."): (
                self.entries
            ),
            _("Attachments that the agent has, but are not shown here: %(count)s."): (
                self.attachments
            ),
            _("Subagents whose steps were not saved, so are not shown: %(count)s."): self.subagents,
        }
        for words, count in counts.items():
            if count:
                yield Recorded("", Notice(words, words % {"count": count}, warning=True))


def compaction(key: str, summary: str) -> list[Event]:
    words = _("Compacted the conversation. The agent has a summary in place of earlier messages.")
    notice, summary = Notice(key, words), summary.strip()
    return [notice, TextFinished(key, "reasoning", summary)] if summary else [notice]


def stopped(key: str) -> Notice:
    return Notice(key, _("The turn was stopped."))


def failed(key: str, cause: str) -> Notice:
    return Notice(key, _("The turn failed: %(cause)s") % {"cause": cause}, warning=True)


def questions(key: str, asked: list[Json]) -> TextFinished:
    texts = (
        "\n- ".join([each["question"], *(option["label"] for option in each.get("options") or ())])
        for each in asked
    )
    return TextFinished(key, "assistant", "\n\n".join(texts))
