"""Which entries of a transcript make up the conversation.

Each entry names its parent, so the file is a tree. Claude goes on from the latest entry, and what
a rewind or a second terminal has left beside the way there is abandoned. The answers to parallel
calls also lie beside that way, but are not abandoned.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sessions_app.providers import files
from sessions_app.providers.contract import MALFORMED, Json

COMMAND_PART = re.compile(r"<command-(name|args)>(.*?)</command-\1>", re.DOTALL)
REMINDERS = re.compile(r"\A(\s*<system-reminder>.*?</system-reminder>)+", re.DOTALL)
# What Claude itself records as if the user had said it.
NOT_TYPED = re.compile(
    r"<(local-command-|bash-std|system-reminder|task-notification|ide_)|\[Request interrupted"
)


@dataclass(frozen=True)
class _Link:
    place: int
    parent: str
    follows: tuple[str, ...]  # its parent, or, for a compaction, the ends of what came before
    previous: str  # in the file
    reply: str  # the id that the parts of one reply share
    begins_branch: bool


class Tree:
    def __init__(self, entries: Iterable[Json]) -> None:
        self._links: dict[str, _Link] = {}
        last = ""
        for entry in entries:
            match entry:
                # An editor's rewind is noted at once, and a terminal's only by the next message.
                case {"explicit": True, "leafUuid": None}:
                    last = ""
                case {"explicit": True, "leafUuid": str(leaf)} if leaf in self._links:
                    last = leaf
                # A copy may repeat what a compaction has kept.
                case {"uuid": name} if _is_linked(entry) and name not in self._links:
                    self._links[name] = _link(entry, len(self._links), last)
                    last = last if entry.get("type") == "progress" else name
        way = self._way_to(last)
        parents = {self._links[name].parent for name in way}
        self.has_gaps = bool(parents - {"", *self._links})
        self.abandoned = self._beside(way)

    def _way_to(self, name: str) -> set[str]:
        way: set[str] = set()
        while name in self._links and name not in way:
            way.add(name)
            link = self._links[name]
            known = [each for each in link.follows if each in self._links and each not in way]
            bridge = link.previous if link.follows else ""  # as Claude does over a lost entry
            name = max(known, key=lambda each: self._links[each].place, default=bridge)
        return way

    def _beside(self, way: set[str]) -> set[str]:
        replies = {self._links[name].reply for name in way}
        abandoned: set[str] = set()
        for name, link in self._links.items():
            other_reply = link.reply and link.reply not in replies
            if name not in way and (link.begins_branch or other_reply or link.parent in abandoned):
                abandoned.add(name)
        return abandoned


def in_use(transcript: Path, tree: Tree) -> Iterator[Json]:
    passed = set(tree.abandoned)
    for entry in filter(_is_linked, files.entries(transcript, '"uuid"')):
        if entry["uuid"] not in passed:
            passed.add(entry["uuid"])
            yield entry


def _is_linked(entry: Json) -> bool:
    linked = isinstance(entry.get("uuid"), str) and "parentUuid" in entry
    return linked and not entry.get("isSidechain")


def blocks_of(entry: Json) -> list[Json]:
    """Of what stands in the user's name, whoever wrote it."""
    match entry:
        case (
            {"type": "user", "message": {"content": content}}
            | {"subtype": "local_command", "content": content}
            | {"attachment": {"type": "queued_command", "prompt": content}}
        ):
            return [{"type": "text", "text": content}] if isinstance(content, str) else content
    return []


def texts_of(entry: Json) -> list[str]:
    return [REMINDERS.sub("", b["text"]).strip() for b in blocks_of(entry) if b["type"] == "text"]


def typed(entry: Json) -> str:
    if entry.get("isMeta") or entry.get("isCompactSummary"):
        return ""
    with suppress(*MALFORMED):
        text = "\n\n".join(each for each in texts_of(entry) if each and not NOT_TYPED.match(each))
        if text.startswith("<command-"):
            return " ".join(part for _name, part in COMMAND_PART.findall(text)).strip()
        return text
    return ""


def has_attachment(entry: Json) -> bool:
    with suppress(*MALFORMED):
        return not entry.get("isMeta") and any("source" in block for block in blocks_of(entry))
    return False


def _link(entry: Json, place: int, previous: str) -> _Link:
    parent, reply = str(entry["parentUuid"] or ""), ""
    follows = [parent or entry.get("logicalParentUuid")]
    match entry:
        case {"compactMetadata": {"preservedSegment": {"tailUuid": last_kept}}}:
            follows.append(last_kept)
        case {"type": "assistant", "message": {"id": str(reply)}}:
            pass
    said = typed(entry) or has_attachment(entry)
    begins_branch = bool(said or entry.get("origin") or entry.get("isCompactSummary"))
    named = tuple(str(each) for each in follows if each)
    return _Link(place, parent, named, previous, reply, begins_branch)
