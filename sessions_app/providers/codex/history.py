"""Codex's own transcripts, which it calls rollouts: a file of JSON lines for each thread."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from sessions_app.providers import files
from sessions_app.providers.codex.carrying import carry_out, forget
from sessions_app.providers.codex.home import about, rollouts
from sessions_app.providers.codex.replay import Replay, item_of_older, words_of
from sessions_app.providers.codex.rollout import Thread
from sessions_app.providers.contract import (
    MALFORMED,
    Environment,
    History,
    Launch,
    NoSuchPrompt,
    Recorded,
    SavedConversation,
)
from sessions_app.providers.rpc import text


def has_message(thread_id: str, message_id: str, environment: Environment) -> bool:
    found = rollouts(environment, thread_id)
    return files.any_entry(found, message_id, lambda entry: _records(entry, message_id))


def find(environment: Environment, wanted: Callable[[str], bool]) -> Iterator[SavedConversation]:
    seen = set()  # a thread that was taken back has several rollouts
    for changed_at, rollout in files.latest_first(rollouts(environment)):
        match about(rollout):
            # A subagent's source is an object.
            case {"id": str(thread), "cwd": str(folder), "source": str()} if wanted(folder):
                if thread not in seen and (prompt := _first_prompt(Thread(rollout, environment))):
                    yield SavedConversation(thread, folder, prompt, changed_at)
                seen.add(thread)


def read(thread_id: str, environment: Environment, folder: Path) -> Iterator[Recorded]:
    return iter(Replay(_thread(thread_id, environment), environment, folder))


def fork(launch: Launch, before: str, open_thread: Callable[[Launch], str]) -> str:
    thread = _thread(launch.resume, launch.environment)
    return open_thread(replace(launch, fork_before=before and _turn_of(thread, before)))


def exists(thread_id: str, environment: Environment) -> bool:
    return bool(rollouts(environment, thread_id))


HISTORY = History(find, read, fork, "resume", exists, carry_out=carry_out, forget=forget)


def _records(entry: object, message_id: str) -> bool:
    match entry:
        case {"payload": {"item": {"client_id": found}} | {"client_id": found}}:
            return bool(found == message_id)
    return False


def _turn_of(thread: Thread, ref: str) -> str:
    """A prompt is known by our id for it, or, if it was imported, by its turn's."""
    turn = ""
    for entry in thread.written('"event_msg"'):
        with suppress(*MALFORMED):
            turn = text(entry["payload"].get("turn_id")) or turn
        if turn and (turn == ref or _records(entry, ref)):
            return turn
    raise NoSuchPrompt


def _thread(thread_id: str, environment: Environment) -> Thread:
    return Thread(files.latest(rollouts(environment, thread_id)), environment)


def _first_prompt(thread: Thread) -> str:
    wordless = ""
    for entry in thread.written('"event_msg"'):
        with suppress(*MALFORMED):
            item = entry["payload"].get("item") or item_of_older(entry["payload"])
            if item["type"] == "UserMessage":
                if words := words_of(item):
                    return words
                wordless = "[image]"
    return wordless
