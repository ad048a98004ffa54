"""Folders as people type and paste them."""

import os
import shlex
import stat
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit

from orca_web.platform.english import _
from sessions_app.git.errors import GitError

MOST_COMPLETIONS = 20
QUOTES = "\"'`“”‘’"  # noqa: RUF001 - chat apps and word processors curl them


def new_folder(typed: str) -> Path:
    """The folder that was meant, which need not exist."""
    return _meant(typed).resolve()


def find_folder(typed: str) -> Path:
    """The readable folder that was meant, with its links resolved."""
    path = _meant(typed)
    try:
        if not stat.S_ISDIR(path.stat().st_mode):
            raise GitError(
                "not_a_folder",
                _("%(path)s is a file. Give the folder that holds it.") % {"path": path},
            )
        os.scandir(path).close()
    except (FileNotFoundError, NotADirectoryError):
        raise GitError(
            "path_missing", _("There is no folder %(path)s. Check the spelling.") % {"path": path}
        ) from None
    except PermissionError:
        raise GitError(
            "no_permission",
            _("Orca may not read %(path)s. Give the user it runs as access to it.")
            % {"path": path},
        ) from None
    except OSError as error:
        raise GitError(
            "invalid_path",
            _("%(path)s cannot be opened: %(cause)s.") % {"path": path, "cause": error.strerror},
        ) from None
    folder = path.resolve()
    require_utf8(str(folder))
    return folder


def complete_path(typed: str) -> list[str]:
    """Folders that continue what was typed, in the same spelling, each ending in a slash."""
    typed = typed.lstrip()
    head, slash, start = ("~/" if typed in ("", "~") else typed).rpartition("/")
    parent = _absolute(head + slash)
    if parent is None:
        return []
    try:
        names = [
            entry.name
            for entry in parent.iterdir()
            if entry.name.casefold().startswith(start.casefold())
            and (start or not entry.name.startswith("."))
            and is_utf8(entry.name)
            and os.path.isdir(entry)  # noqa: PTH112 - Path.is_dir raises where access is denied
        ]
    except (OSError, ValueError):
        return []
    return [f"{head}/{name}/" for name in sorted(names, key=str.casefold)[:MOST_COMPLETIONS]]


def is_utf8(text: str) -> bool:
    return text == printable(text)


def printable(text: str) -> str:
    """The text with a "?" for each byte that is not UTF-8, which no database would store."""
    return text.encode(errors="replace").decode()


def require_utf8(path: str) -> None:
    if not is_utf8(path):
        raise GitError(
            "not_utf8",
            _("The path %(path)s is not valid UTF-8. Rename the folder.")
            % {"path": printable(path)},
        )


def _meant(typed: str) -> Path:
    if "\0" in typed:
        raise GitError("invalid_path", _("The path holds a NUL character. Type it again."))
    require_utf8(typed)
    paths = [path for text in _readings(typed) if (path := _absolute(text))]
    if not paths:
        raise GitError(
            "relative_path",
            _(
                "Give the full path of a folder on the machine that runs the agents, starting "
                "with / or ~/, like ~/code/shop."
            ),
        )
    # The most literal reading wins, since a name may really hold a quote or a backslash.
    path = next((path for path in paths if os.path.lexists(path)), paths[-1])
    require_utf8(str(path))
    return path


def _readings(typed: str) -> list[str]:
    """What the text may stand for, from the most literal to the least."""
    trimmed = typed.strip()
    unquoted = trimmed.strip(QUOTES).strip()
    readings = [typed, trimmed, unquoted]
    with suppress(ValueError):
        if len(words := shlex.split(trimmed)) == 1:
            readings += words
    with suppress(ValueError):
        url = urlsplit(unquoted, allow_fragments=False)
        if url.scheme == "file" and url.netloc in ("", "localhost"):
            readings.append(unquote(url.path, errors="surrogateescape"))
    return readings


def _absolute(text: str) -> Path | None:
    try:
        path = Path(text).expanduser()
    except (RuntimeError, ValueError):  # ~nobody-of-that-name
        return None
    return path if path.is_absolute() and "\0" not in text else None
