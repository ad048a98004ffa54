"""Claude Code's own transcripts: a file of JSON lines for each conversation."""

import json
import uuid
from collections.abc import Callable, Iterator
from itertools import takewhile
from pathlib import Path

from sessions_app.providers import files
from sessions_app.providers.claude.carrying import carry_out, forget
from sessions_app.providers.claude.keeping import bring_back, exists, keep, let_go, transcripts
from sessions_app.providers.claude.replay import Replay
from sessions_app.providers.claude.transcript import Tree, has_attachment, texts_of, typed
from sessions_app.providers.contract import (
    Environment,
    History,
    Json,
    Launch,
    NoSuchPrompt,
    Recorded,
    SavedConversation,
)


def has_message(conversation_id: str, message_id: str, environment: Environment) -> bool:
    found = transcripts(environment, conversation_id)
    return files.any_entry(found, message_id, lambda entry: _records(entry, message_id))


def find(environment: Environment, wanted: Callable[[str], bool]) -> Iterator[SavedConversation]:
    for changed_at, transcript in files.latest_first(transcripts(environment)):
        if opening := _opening(transcript, wanted):
            yield SavedConversation(transcript.stem, *opening, changed_at)


def read(conversation_id: str, environment: Environment, folder: Path) -> Iterator[Recorded]:
    return iter(Replay(files.latest(transcripts(environment, conversation_id)), folder))


def fork(launch: Launch, before: str, _open: Callable[[Launch], str]) -> str:
    bring_back(launch.resume, launch.environment)
    source = files.latest(transcripts(launch.environment, launch.resume))
    if before and not has_message(launch.resume, before, launch.environment):
        raise NoSuchPrompt
    copy_id, answered = str(uuid.uuid4()), False
    copy, draft = source.with_stem(copy_id), source.with_name(f"{copy_id}.new")
    # Claude would go on from the latest entry, even if a rewind in a terminal had abandoned it.
    abandoned = Tree(_up_to(source, before)).abandoned
    draft.touch(mode=0o600)
    with draft.open("w", encoding="utf-8") as lines:
        for entry in takewhile(lambda entry: not _records(entry, before), files.entries(source)):
            if str(entry.get("uuid") or entry.get("leafUuid")) in abandoned:
                continue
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


def _up_to(transcript: Path, message_id: str) -> Iterator[Json]:
    """With that message."""
    for entry in files.entries(transcript):
        yield entry
        if _records(entry, message_id):
            return


def _opening(transcript: Path, wanted: Callable[[str], bool]) -> tuple[str, str] | None:
    """Its folder and its first prompt. A command such as /clear or !ls would make a poor title."""
    folder = command = ""
    for entry in files.entries(transcript, '"cwd"'):
        if not folder and (entry.get("isSidechain") or not wanted(str(entry.get("cwd")))):
            return None
        folder = folder or str(entry.get("cwd"))
        if text := typed(entry):
            if not texts_of(entry)[-1].startswith(("<command-name>", "<bash-input>")):
                return folder, text
            command = command or text.replace("<bash-input>", "!").removesuffix("</bash-input>")
        elif has_attachment(entry):
            command = command or "[image]"
    return (folder, command) if command else None
