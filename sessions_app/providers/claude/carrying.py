"""Carrying one conversation between Claude's home and a sandbox.

No folder is shared: a Claude outside would load the memory in it, and write through its links.
"""

import re
import shutil
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from sessions_app.providers import files, sandboxed
from sessions_app.providers.claude.keeping import LIVE, claude_home, transcripts
from sessions_app.providers.contract import Environment, Launch
from sessions_app.rules.sandbox import Mount

PROJECT = "sandbox"  # the name of the one project that Claude has there
PLANS = "plans"
ID = re.compile(r"[\w-]{1,64}")
LONGEST_NAME = 200  # of a project's folder


def lasting(launch: Launch, home: Path) -> list[Mount]:
    """The folders that outlast a start, with the conversation that it resumes."""
    assert launch.sandbox_home
    places = {PROJECT: home / LIVE / PROJECT, PLANS: home / PLANS}
    for name in places:
        (launch.sandbox_home / name).mkdir(exist_ok=True)
        (launch.sandbox_home / name).chmod(0o700)  # the agent may have changed that
    if ID.fullmatch(launch.resume) and (found := transcripts(launch.environment, launch.resume)):
        with files.latest(found).open("rb") as source:
            sandboxed.carry(source, launch.sandbox_home / PROJECT / f"{launch.resume}.jsonl")
    return [Mount(launch.sandbox_home / n, place, writable=True) for n, place in places.items()]


def carry_out(conversation_id: str, environment: Environment, folder: Path, home: Path) -> None:
    if ID.fullmatch(conversation_id):
        name = f"{conversation_id}.jsonl"
        project = re.sub(r"[^a-zA-Z0-9]", "-", str(folder.resolve()))[:LONGEST_NAME]
        found = transcripts(environment, conversation_id)
        outside = files.latest(found) if found else claude_home(environment) / LIVE / project / name
        with sandboxed.open_plain(home / PROJECT, name) as source:
            sandboxed.carry(source, outside)


def forget(conversation_ids: Collection[str], home: Path) -> None:
    for each in filter(ID.fullmatch, conversation_ids):
        with suppress(RecursionError):
            shutil.rmtree(home / PROJECT / each, ignore_errors=True)  # of its subagents and tools
        with suppress(OSError):
            (home / PROJECT / f"{each}.jsonl").unlink()
