"""Codex's configuration as far as it can be known before a start. No project's is part of it."""

import tomllib
from contextlib import suppress
from functools import reduce
from itertools import pairwise
from pathlib import Path

from sessions_app.providers.codex.home import codex_home
from sessions_app.providers.codex.limits import merged
from sessions_app.providers.contract import Json, Launch

SYSTEM = Path("/etc/codex")


def read_config(launch: Launch) -> Json:
    users = codex_home(launch.environment) / "config.toml"
    given = [value for flag, value in pairwise(launch.arguments) if flag in ("-c", "--config")]
    layers = [_file(SYSTEM / "config.toml"), _file(users), *map(_override, given)]
    return reduce(_over, [*layers, _file(SYSTEM / "managed_config.toml")])


def _over(lower: Json, upper: Json) -> Json:
    with suppress(TypeError, AttributeError):
        return merged(lower, upper)
    return lower


def _file(path: Path) -> Json:
    with suppress(OSError, ValueError):  # Codex will say what is wrong with the file
        return tomllib.loads(path.read_text("utf-8"))
    return {}


def _override(assignment: str) -> Json:
    """Codex takes a value that is not TOML as a string."""
    name, _, value = assignment.partition("=")
    for line in (assignment, f"{name}='''{value.strip()}'''"):
        with suppress(ValueError):
            return tomllib.loads(line)
    return {}
