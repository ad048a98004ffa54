"""Reading an agent's settings, whatever shape the user has given them."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sessions_app.providers.contract import Json

SCRIPTS = (".sh", ".bash", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb")


def table(value: Any, *keys: object) -> Json:
    """Empty if it is missing or is no table, which the agent will complain of."""
    for key in keys:
        value = table(value).get(str(key))
    return value if isinstance(value, dict) else {}


def texts(value: Any, key: str = "") -> Iterator[str]:
    """Every text in a JSON value, or those that stand under `key` at any depth."""
    if isinstance(value, dict):
        for name, each in value.items():
            yield from texts(each, "" if name == key else key)
    elif isinstance(value, list):
        for each in value:
            yield from texts(each, key)
    elif isinstance(value, str) and not key:
        yield value


def expanded(word: str, home: Path) -> Path:
    return Path(re.sub(r"^(~|\$HOME|\$\{HOME\})(?=/)", lambda _: str(home), word))


def is_program(path: Path) -> bool:
    """Any other file that a hook or an MCP server names may be private."""
    # Unlike its method, this takes a word that is too long for a path.
    return os.path.isfile(path) and (path.suffix in SCRIPTS or os.access(path, os.X_OK))  # noqa: PTH113
