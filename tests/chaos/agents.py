"""The agents that a round can run. A new one needs a class like these, and a line in AGENTS."""

import json
import random
import re
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from time import time
from typing import Protocol

from tests.chaos.record import CHAT_NAME, MESSAGE_TEXT, Receipt
from tests.support.model_script import Reply, Request, Text, ToolUse
from tests.support.product import claude_settings
from tests.support.repositories import write_script
from tests.support.scripted_model import ScriptedModel


class Agent(Protocol):
    chat_options: dict[str, str]  # for creating a chat
    argument: str  # one that tells a provider from the commands that it runs
    receipts_lag: bool
    settings: dict[str, str]  # for the product's environment

    def receipts(self) -> list[Receipt]: ...

    def twins(self) -> list[str]:
        """Chats in which a provider found another alive, if it can tell."""


class ScriptedClaude:
    chat_options = {"agent": "claude"}
    argument = "--input-format=stream-json"
    receipts_lag = False

    def __init__(self, folder: Path) -> None:
        self._log = folder / "providers.log"
        self._log.touch()
        script = Path(__file__).with_name("scripted_claude.py")
        command = shlex.join([sys.executable, "-I", "-S", str(script)])
        self.settings = {
            "ORCA_CLAUDE_PATH": str(write_script(folder / "claude", f'exec {command} "$@"')),
            "CLAUDE_CONFIG_DIR": str(folder / "home" / ".claude"),
            "PROVIDER_LOG": str(self._log),
        }

    def receipts(self) -> list[Receipt]:
        return [Receipt(e["chat"], e["received"], e["at"]) for e in self._entries("received")]

    def twins(self) -> list[str]:
        return [entry["chat"] for entry in self._entries("twin")]

    def _entries(self, kind: str) -> list[dict]:
        return [e for e in map(json.loads, self._log.read_text().splitlines()) if kind in e]


class RealClaude:
    """Its receipts are the requests that reach the scripted model."""

    chat_options = {"agent": "claude"}
    argument = "--input-format=stream-json"
    receipts_lag = True

    def __init__(self, folder: Path, model: ScriptedModel) -> None:
        self.settings = claude_settings(folder, model)
        self._model = model
        self._receipts: list[Receipt] = []
        model.script = self._answer

    def receipts(self) -> list[Receipt]:
        return self._receipts

    def twins(self) -> list[str]:
        return []

    def _answer(self, request: Request) -> Reply:
        self._model.requests.clear()  # each holds a whole conversation
        folder = re.search(rf"working directory: \S*/({CHAT_NAME.pattern})", str(request.body))
        said = MESSAGE_TEXT.findall("\n".join(request.user_texts))
        known = {receipt.text for receipt in self._receipts}
        new = newly_said(said, known, opens_turn=not request.tool_results)
        self._receipts += [Receipt(folder[1], text, time()) for text in new]
        if request.tool_results:
            return Text("Done.")
        dice = random.Random(request.last_user_text)
        if dice.random() < 0.15:
            return ToolUse("Bash", {"command": "sleep 1"})  # harmless, so Claude does not ask
        return Text(*["word "] * dice.choice([1, 3, 10]), delay=0.08)


def newly_said(conversation: list[str], known: set[str], opens_turn: bool = True) -> list[str]:
    """A request repeats the conversation. An unknown message is news, and so is a turn's own."""
    prompt = len(conversation) - 1 if opens_turn else None
    return [
        text
        for place, text in enumerate(conversation)
        if text not in known or text in conversation[:place] or place == prompt
    ]


@contextmanager
def _scripted(folder: Path) -> Iterator[Agent]:
    yield ScriptedClaude(folder)


@contextmanager
def _claude(folder: Path) -> Iterator[Agent]:
    with ScriptedModel() as model:
        yield RealClaude(folder, model)


AGENTS = {"scripted": _scripted, "claude": _claude}
