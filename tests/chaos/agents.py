"""The agents that a round can run."""

import json
import os
import random
import re
import shlex
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from time import time
from typing import Protocol

from sessions_app.providers.registry import PRESETS
from tests.chaos.record import CHAT_NAME, MESSAGE_TEXT, Receipt
from tests.support.model_api.model_script import Reply, Request, Text
from tests.support.model_api.scripted_model import ScriptedModel
from tests.support.providers.agents import CLAUDE, CODEX, OPENCODE, RealAgent, path_without_agents
from tests.support.repositories import write_script

SCRIPT = Path(__file__).with_name("scripted_claude.py")
PROVIDER_ARGUMENTS = {"claude": "--input-format=stream-json", "codex": "app-server", "acp": "acp"}


class Agent(Protocol):
    chat_options: dict[str, str]  # for creating a chat
    argument: str  # one that tells a provider from the commands that it runs
    receipts_lag: bool
    settings: dict[str, str]  # for the product's environment
    profile: dict  # changes to its preset

    def receipts(self) -> list[Receipt]: ...

    def twins(self) -> list[str]:
        """Chats in which a provider found another alive, if it can tell."""


class ScriptedClaude:
    chat_options = {"agent": "claude"}
    argument = PROVIDER_ARGUMENTS["claude"]
    receipts_lag = False
    profile = {}

    def __init__(self, folder: Path, script: Path | None = None) -> None:
        self._folder, self._log = folder, folder / "providers.log"
        self._log.touch()
        programs = folder / "programs"  # a sandbox sees what is on PATH, and what links lead to
        programs.mkdir()
        (programs / "scripted-python").symlink_to(Path(sys.executable).resolve())
        script = script or shutil.copy(SCRIPT, programs)
        python = str(programs / "scripted-python")
        command = shlex.join([python, "-I", "-S", str(script)])
        self.settings = {
            "PATH": f"{path_without_agents()}{os.pathsep}{programs}",
            "ORCA_CLAUDE_PATH": str(write_script(folder / "claude", f'exec {command} "$@"')),
            "CLAUDE_CONFIG_DIR": str(folder / "home" / ".claude"),
            "PROVIDER_LOG": str(self._log),
        }

    def receipts(self) -> list[Receipt]:
        return [Receipt(e["chat"], e["received"], e["at"]) for e in self._entries("received")]

    def twins(self) -> list[str]:
        return [entry["chat"] for entry in self._entries("twin")]

    def _entries(self, kind: str) -> list[dict]:
        logs = [self._log, *self._folder.glob("worktrees/.sandboxes/*/cache/providers.log")]
        lines = [line for log in logs for line in log.read_text().splitlines()]
        return [entry for entry in map(json.loads, lines) if kind in entry]


class Real:
    """Its receipts are the requests that reach the scripted model."""

    receipts_lag = True

    def __init__(self, agent: RealAgent, folder: Path, model: ScriptedModel) -> None:
        self.chat_options = {"agent": agent.name, "permission_mode": "full"}
        self.argument = PROVIDER_ARGUMENTS[PRESETS[agent.name].protocol.name]
        self.profile = agent.profile(folder / "home", model.url)
        self.settings = {"IS_SANDBOX": "1"}  # without which Claude denies root full access
        self._agent = agent
        self._model = model
        self._receipts: list[Receipt] = []
        model.script = self._answer

    def receipts(self) -> list[Receipt]:
        return self._receipts

    def twins(self) -> list[str]:
        return []

    def _answer(self, request: Request) -> Reply:
        self._model.requests.clear()  # each holds a whole conversation
        folder = re.search(
            rf"(?:orking directory: |<cwd>)\S*/({CHAT_NAME.pattern})", str(request.body)
        )
        said = MESSAGE_TEXT.findall("\n".join(request.user_texts))
        known = {receipt.text for receipt in self._receipts}
        new = newly_said(said, known, opens_turn=not request.tool_results)
        self._receipts += [Receipt(folder[1], text, time()) for text in new]
        if request.tool_results:
            return Text("Done.")
        dice = random.Random(request.last_user_text)
        if dice.random() < 0.15:
            return self._agent.run("sleep 1")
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
def _real(agent: RealAgent, folder: Path) -> Iterator[Agent]:
    with ScriptedModel() as model:
        yield Real(agent, folder, model)


AGENTS = {"scripted": _scripted} | {a.name: partial(_real, a) for a in (CLAUDE, CODEX, OPENCODE)}
