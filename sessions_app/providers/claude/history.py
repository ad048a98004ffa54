"""Claude Code's own transcripts: a file of JSON lines for each conversation."""

import json
import re
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from orca_web.platform.english import _
from sessions_app.providers import files
from sessions_app.providers.claude.carrying import carry_out, forget
from sessions_app.providers.claude.content import Content
from sessions_app.providers.claude.keeping import bring_back, exists, keep, let_go, transcripts
from sessions_app.providers.contract import (
    MALFORMED,
    Environment,
    Errand,
    History,
    Json,
    Launch,
    NoSuchPrompt,
    Output,
    Prompt,
    Recorded,
    SavedConversation,
    Write,
)
from sessions_app.providers.events import Notice

COMMAND_PART = re.compile(r"<command-(name|args)>(.*?)</command-\1>", re.DOTALL)
# What Claude itself records as if the user had said it.
NOT_TYPED = re.compile(
    r"<(local-command-|bash-std|system-reminder|task-notification|ide_)|\[Request interrupted"
)


def has_message(conversation_id: str, message_id: str, environment: Environment) -> bool:
    found = transcripts(environment, conversation_id)
    return files.any_entry(found, message_id, lambda entry: _records(entry, message_id))


def find(environment: Environment, wanted: Callable[[str], bool]) -> Iterator[SavedConversation]:
    for changed_at, transcript in files.latest_first(transcripts(environment)):
        for entry in files.entries(transcript, '"cwd"'):
            if entry.get("isSidechain") or not wanted(str(entry.get("cwd"))):
                break
            if text := _typed(entry):
                yield SavedConversation(transcript.stem, entry["cwd"], text, changed_at)
                break


def read(conversation_id: str, environment: Environment, folder: Path) -> Iterator[Recorded]:
    content = Content(folder)
    for entry in _still_in_use(files.latest(transcripts(environment, conversation_id))):
        with suppress(*MALFORMED):
            for what in _translate(entry, content):
                if not isinstance(what, Write | Errand):
                    yield Recorded(str(entry.get("timestamp", "")), what)


def fork(launch: Launch, before: str, _open: Callable[[Launch], str]) -> str:
    bring_back(launch.resume, launch.environment)
    source = files.latest(transcripts(launch.environment, launch.resume))
    if before and not has_message(launch.resume, before, launch.environment):
        raise NoSuchPrompt
    copy_id, answered = str(uuid.uuid4()), False
    copy, draft = source.with_stem(copy_id), source.with_name(f"{copy_id}.new")
    draft.touch(mode=0o600)
    with draft.open("w", encoding="utf-8") as lines:
        for entry in takewhile(lambda entry: not _records(entry, before), files.entries(source)):
            # It would take a prompt that is noted as queued for one that it has yet to run.
            if entry.get("type") != "queue-operation":
                entry |= {"sessionId": copy_id} if "sessionId" in entry else {}
                print(json.dumps(entry, ensure_ascii=False, separators=(",", ":")), file=lines)
                answered |= entry.get("type") == "assistant"
    if not answered:
        draft.unlink()
        return ""
    draft.rename(copy)
    keep([copy_id], launch.environment)
    return copy_id


HISTORY = History(find, read, fork, "--resume", exists, keep, bring_back, let_go, carry_out, forget)


def _records(entry: object, message_id: str) -> bool:
    match entry:
        case {"type": "user", "mergedSendUuids": list(merged)} if message_id in merged:
            return True  # messages that waited together are stored as one
        case {"type": "user", "uuid": str(found)}:
            return found == message_id
        case {"attachment": {"source_uuid": str(found)}}:  # one that joined a running turn
            return found == message_id
    return False


def _still_in_use(transcript: Path) -> Iterator[Json]:
    """A rewind in the terminal leaves the old turns in the file, beside the new ones."""

    def linked() -> Iterator[tuple[str, Json]]:
        for entry in files.entries(transcript, '"uuid"'):
            if not entry.get("isSidechain"):
                yield str(entry.get("parentUuid") or entry.get("logicalParentUuid")), entry

    latest = {parent: entry.get("uuid") for parent, entry in linked() if _typed(entry)}
    abandoned = set()
    for parent, entry in linked():
        if parent in abandoned or (_typed(entry) and latest.get(parent) != entry.get("uuid")):
            abandoned.add(str(entry.get("uuid")))
        else:
            yield entry


def _translate(entry: Json, content: Content) -> Sequence[Output | Prompt]:
    if text := _typed(entry):
        return [Prompt(str(entry["uuid"]), text)]
    match entry:
        case {"type": "assistant", "message": {"content": list(blocks)}}:
            return content.said(blocks, "")
        case {"type": "user", "message": {"content": list(blocks)}}:
            return content.tools_answered(blocks, entry.get("toolUseResult"))
        case {"attachment": {"type": "queued_command", "prompt": str(text)}} if not NOT_TYPED.match(
            text
        ):
            return [Prompt("", text)]
        case {"subtype": "compact_boundary"}:
            return [Notice(str(entry["uuid"]), _("Compacted the conversation."))]
    return []


def _typed(entry: Json) -> str:
    if entry.get("type") != "user" or entry.get("isMeta") or entry.get("isCompactSummary"):
        return ""
    try:
        content = entry["message"]["content"]
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        texts = [b.get("text", "[image]") for b in blocks if b["type"] in ("text", "image")]
        text = "\n\n".join(each for each in texts if not NOT_TYPED.match(each))
    except MALFORMED:
        return ""
    if text.startswith("<command-"):
        return " ".join(part for _name, part in COMMAND_PART.findall(text)).strip()
    return text.strip()
