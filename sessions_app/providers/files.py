"""What an agent keeps on this machine: a program inside a Python package, and transcripts."""

import json
import shutil
from collections.abc import Callable, Iterable
from importlib.util import find_spec
from pathlib import Path

from sessions_app.providers.contract import Environment


def packaged_program(package: str, folder: str, program: str) -> str | None:
    found = find_spec(package)
    if found is None or found.origin is None:
        return None
    return shutil.which(program, path=Path(found.origin).with_name(folder))


def agent_home(environment: Environment, variable: str, usual_name: str) -> Path:
    home = Path(environment.get("HOME") or Path.home())
    return Path(environment.get(variable) or home / usual_name)


def any_entry(transcripts: Iterable[Path], naming: str, test: Callable[[object], bool]) -> bool:
    """Whether one of the JSON lines that contain `naming` passes the test."""

    def passes(line: str) -> bool:
        try:
            return naming in line and test(json.loads(line))
        except ValueError:  # a kill can cut the last line short
            return False

    def holds(transcript: Path) -> bool:
        try:
            with transcript.open(encoding="utf-8", errors="replace") as lines:
                return any(map(passes, lines))
        except OSError:
            return False

    return any(map(holds, transcripts))
