"""Making text from outside safe to store and to show."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar, cast

T = TypeVar("T")

HIDDEN = "[hidden]"
# A terminal's. The groups are the parameters and the last letter of one such as a colour.
ESCAPE = re.compile(r"\x1b(?:\[([0-?]*)[ -/]*([@-~])|\][^\x07\x1b]*(?:\x07|\x1b\\)?|[ -/]*[0-~]?)")

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSW|CREDENTIAL|HEADERS|AUTH(?!OR|_SOCK)", re.I)
_SHORTEST_SECRET = 8  # hiding every "1" or "true" would leave nothing to read
_SECRET_SHAPES = re.compile(
    r"""
      (?<=://) (?P<user>[^\s/:@]*:) [^\s/]+ (?=@)
    | \b (?P<scheme>Bearer[ ]|Authorization:[ ]Basic[ ]) [\w.~+/=-]{8,}
    | (?P<label>(?:(?:api|access|secret)[_-]?key|token|secret|password) ["']? (?:=|:[ ]?) ["']?)
      [^\s"'&,;]{8,}
    | \b (?:sk-|gh[pousr]_|github_pat_|xox[abp]-|AKIA) [\w-]{16,}
    """,
    re.I | re.X,
)


def storable(value: T) -> T:
    """A JSON value without the NULs and lone surrogates that databases refuse."""
    clean: Any = value
    if isinstance(value, str):
        clean = _UNSTORABLE.sub("\ufffd", value)
    elif isinstance(value, list):
        clean = [storable(element) for element in value]
    elif isinstance(value, dict):
        clean = {storable(name): storable(element) for name, element in value.items()}
    return cast(T, clean)


def without_escapes(text: str) -> str:
    """Without the colours and the like that were meant for a terminal."""
    return ESCAPE.sub("", text)


def secrets_in(environment: Mapping[str, str]) -> list[str]:
    return [environment[name] for name in secret_names(environment)]


def secret_names(environment: Mapping[str, str]) -> list[str]:
    return [
        name
        for name, value in environment.items()
        if _SECRET_NAME.search(name) and len(value) >= _SHORTEST_SECRET
    ]


def secrets_within(text: str) -> list[str]:
    """Those that their shape gives away, such as the password in a URL."""
    found = (each[0].removeprefix(_lead_in(each)) for each in _SECRET_SHAPES.finditer(text))
    return [secret for secret in found if len(secret) >= _SHORTEST_SECRET]


def hide(text: str, secrets: Iterable[str]) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, HIDDEN)
    return text


def redact(text: str, secrets: Iterable[str]) -> str:
    """Every diagnostic passes through here before it is stored, logged or shown."""
    return _SECRET_SHAPES.sub(lambda found: _lead_in(found) + HIDDEN, hide(text, secrets))


def _lead_in(found: re.Match[str]) -> str:
    return found["user"] or found["scheme"] or found["label"] or ""


def without_mentions(text: str) -> str:
    """For what no user typed. Claude Code attaches any file that "@path" names, and never asks."""
    return re.sub(r"(?<![\x21-\x7e])@(?!@\s)", r"\\@", text)


def fenced(code: str, language: str = "") -> str:
    """A Markdown code block that nothing inside can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    return "\n".join([fence + language, code.removesuffix("\n"), fence])
