"""What an agent keeps on this machine: a program inside a Python package, and transcripts."""

import json
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from orca_web.platform.text import storable
from sessions_app.providers.contract import Environment, Json, NoSuchPrompt

LONGEST_LINE = 2**27  # characters


def packaged_program(package: str, folder: str, program: str) -> str | None:
    found = find_spec(package)
    if found is None or found.origin is None:
        return None
    return shutil.which(program, path=Path(found.origin).with_name(folder))


def users_home(environment: Environment) -> Path:
    return Path(environment.get("HOME") or Path.home())


def agent_home(environment: Environment, variable: str, usual_name: str) -> Path:
    return Path(environment.get(variable) or users_home(environment) / usual_name)


def entries(transcript: Path, naming: str = "") -> Iterator[Json]:
    """The JSON objects on those lines that contain `naming`."""
    with suppress(OSError), transcript.open(encoding="utf-8-sig", errors="replace") as lines:
        # An agent in a sandbox can make a line of any length.
        while 0 < len(line := lines.readline(LONGEST_LINE)) < LONGEST_LINE:
            try:
                entry = json.loads(line) if naming in line else None
            except (ValueError, RecursionError):  # a kill can cut the last line short
                continue
            if isinstance(entry, dict):
                yield storable(entry)


def any_entry(transcripts: Iterable[Path], naming: str, test: Callable[[object], bool]) -> bool:
    return any(test(entry) for transcript in transcripts for entry in entries(transcript, naming))


def latest_first(transcripts: Iterable[Path]) -> list[tuple[float, Path]]:
    found = []
    for transcript in transcripts:
        with suppress(OSError):
            found.append((transcript.stat().st_mtime, transcript))
    return sorted(found, reverse=True)


def latest(transcripts: Iterable[Path]) -> Path:
    for _changed_at, transcript in latest_first(transcripts):
        return transcript
    raise NoSuchPrompt
