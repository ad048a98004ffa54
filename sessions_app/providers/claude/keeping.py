"""Keeping our conversations from Claude's clean-up, which deletes them after 30 days.

Any Claude may run it, the user's own included, so no setting of ours could prevent it. Instead each
transcript gets a second name, in a folder that the clean-up does not visit. That is a hard link:
it takes no room, and has every line that Claude appends.
"""

import glob
import logging
import os
import shutil
import threading
import uuid
from collections.abc import Collection
from pathlib import Path

from sessions_app.providers import files
from sessions_app.providers.contract import Environment

logger = logging.getLogger(__name__)

LIVE, KEPT = "projects", "orca-web"  # folders in Claude's home
_one_at_a_time = threading.Lock()  # or two threads could each append the same lines


def transcripts(
    environment: Environment, conversation_id: str | None = None, within: str = LIVE
) -> list[Path]:
    name = "*" if conversation_id is None else glob.escape(conversation_id)
    return list(claude_home(environment).glob(f"{within}/*/{name}.jsonl"))


def exists(conversation_id: str, environment: Environment) -> bool:
    return any(transcripts(environment, conversation_id, within) for within in (LIVE, KEPT))


def keep(conversation_ids: Collection[str], environment: Environment) -> None:
    only = next(iter(conversation_ids)) if len(conversation_ids) == 1 else None
    for live in transcripts(environment, only):
        if live.stem in conversation_ids:
            try:
                with _one_at_a_time:
                    _keep(live, _twin(live, KEPT))
            except OSError as error:
                logger.warning("Could not keep %s from Claude's clean-up: %s", live, error)


def bring_back(conversation_id: str, environment: Environment) -> None:
    keep([conversation_id], environment)
    if transcripts(environment, conversation_id):
        return
    for kept in transcripts(environment, conversation_id, KEPT):
        kept.touch()  # or the next clean-up would take it at once
        _link(kept, _twin(kept, LIVE))


def let_go(conversation_ids: Collection[str], environment: Environment) -> None:
    """Claude's own name for each stays, until its clean-up takes it."""
    with _one_at_a_time:
        for kept in transcripts(environment, within=KEPT):
            if kept.stem in conversation_ids:
                kept.unlink(missing_ok=True)


def _keep(live: Path, kept: Path) -> None:
    if kept.exists() and kept.samefile(live):
        return
    if not kept.exists() or _first_entry(live) == _first_entry(kept):
        _link(live, kept)
        return
    # It was deleted under a running Claude, which has written the rest to a new file.
    with kept.open("ab") as whole, live.open("rb") as rest:
        shutil.copyfileobj(rest, whole)
    _link(kept, live)


def _first_entry(transcript: Path) -> object:
    return next((e["uuid"] for e in files.entries(transcript, '"uuid"') if "uuid" in e), None)


def _link(source: Path, name: Path) -> None:
    name.parent.parent.mkdir(mode=0o700, exist_ok=True)
    name.parent.mkdir(mode=0o700, exist_ok=True)
    draft = name.with_name(f"{uuid.uuid4()}.new")
    try:
        try:
            os.link(source, draft)
        except OSError:  # not every file system has hard links
            shutil.copy2(source, draft)
        draft.replace(name)
    finally:
        draft.unlink(missing_ok=True)


def _twin(transcript: Path, within: str) -> Path:
    return transcript.parents[2] / within / transcript.parent.name / transcript.name


def claude_home(environment: Environment) -> Path:
    return files.agent_home(environment, "CLAUDE_CONFIG_DIR", ".claude")
