"""Reading a project's own files. What is wrong with one is reported with its line."""

import json
import re
import tomllib
from typing import Any

from orca_web.platform.english import _


class BadFile(Exception):
    def __init__(self, name: str, line: int, problem: str) -> None:
        words = {"file": name, "line": line, "problem": problem.rstrip(".") + "."}
        super().__init__(_("%(file)s, line %(line)d: %(problem)s") % words)


def text_of(name: str, content: bytes) -> str:
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise BadFile(name, line, _("Save the file as UTF-8.")) from None


def toml_of(name: str, content: bytes) -> dict[str, Any]:
    text = text_of(name, content)
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        problem, _, place = str(error).rpartition(" (at ")
        line = re.match(r"line (\d+)", place)  # or else "end of document"
        raise BadFile(name, int(line[1]) if line else len(text.splitlines()), problem) from None


def json_of(name: str, content: bytes) -> dict[str, Any]:
    try:
        value = json.loads(text_of(name, content))
    except json.JSONDecodeError as error:
        raise BadFile(name, error.lineno, error.msg) from None
    if not isinstance(value, dict):
        raise BadFile(name, 1, _("It must hold an object."))
    return value


def table_in(document: dict[str, Any], *keys: str) -> dict[str, Any]:
    """Empty if there is none."""
    for key in keys:
        document = found if isinstance(found := document.get(key), dict) else {}
    return document
