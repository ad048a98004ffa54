"""Finding what the user's command and settings name, for an ACP agent in a sandbox."""

import json
import os
import re
import tempfile
from collections.abc import Iterable
from pathlib import Path

from orca_web.platform.english import _
from sessions_app.providers.acp.opencode_launcher import without_comments
from sessions_app.providers.contract import Environment, Json, Launch
from sessions_app.providers.files import users_home
from sessions_app.providers.sandboxed import shown, users_own
from sessions_app.providers.settings import table
from sessions_app.rules.sandbox import Mount

LINK_DEPTH = 3  # as in skills/NAME/SKILL.md
SHOWN_ANYWAY = ("/usr", "/bin", "/etc", "/nix")
JAVASCRIPT = (".js", ".mjs", ".cjs", ".ts")


def home_of(launch: Launch) -> Path:
    return users_home(launch.environment)


def path_of(launch: Launch, word: str, base: Path = Path()) -> Path:
    word = word.removeprefix("file://")
    return home_of(launch) / word[2:] if word.startswith("~/") else base / word


def kept(launch: Launch, name: str) -> Path:
    """A folder that lasts as long as the chat."""
    assert launch.sandbox_chat
    (launch.sandbox_chat / name).mkdir(parents=True, exist_ok=True)
    return launch.sandbox_chat / name


def passing(launch: Launch) -> Path:
    """A new folder that goes when the agent ends."""
    assert launch.sandbox_scratch
    launch.sandbox_scratch.mkdir(parents=True, exist_ok=True)
    return Path(tempfile.mkdtemp(dir=launch.sandbox_scratch))


def all_shown(launch: Launch, paths: Iterable[Path], depth: int = LINK_DEPTH) -> list[Mount]:
    mounts = (
        each
        for path in dict.fromkeys(paths)
        if path.is_absolute()
        for each in shown(launch, path, depth)
    )
    return [each for each in mounts if not any(map(each.place.is_relative_to, SHOWN_ANYWAY))]


def programs_in(launch: Launch, words: Iterable[str]) -> list[Mount]:
    """The files that a command line names, each with the package that it is part of."""
    paths = (path_of(launch, word.rpartition("=")[2]) for word in words)
    # Unlike its method, this takes a word that is too long for a path.
    files = [each for each in paths if each.is_absolute() and os.path.isfile(each)]  # noqa: PTH113
    return all_shown(launch, (part for each in files for part in _package(launch, each)), depth=0)


def _package(launch: Launch, file: Path) -> list[Path]:
    if not (real := users_own(launch, file)):
        return []
    for each in (file, real):
        if ((venv := each.parent.parent) / "pyvenv.cfg").is_file():
            return [venv, *of_python((venv / "bin" / "python").resolve())]
    if packages := [each for each in real.parents if each.name == "node_modules"]:
        return packages[-1:]
    root = next((each for each in real.parents if (each / "package.json").is_file()), None)
    if root and real.suffix in JAVASCRIPT and users_own(launch, root):
        # A checkout, whose `.env` and `.git` are none of the sandbox's business.
        return [each for each in root.glob("[!.]*") if not each.is_symlink()]
    return [real] if file.is_symlink() else [file]


def of_python(program: Path) -> list[Path]:
    return [program.parent, *(program.parent.parent / name for name in ("lib", "lib64"))]


def settings_text(launch: Launch, path: Path) -> str:
    """Raises OSError rather than let the agent go without the denials that the file may hold."""
    if not path.is_file() or path.resolve().is_relative_to(launch.folder.resolve()):
        return ""
    if not users_own(launch, path):
        raise OSError(
            _("Its settings, %(path)s, are in a worktree, which a sandbox cannot show.")
            % {"path": path}
        )
    return path.read_text("utf-8-sig", errors="replace")


def parsed(text: str) -> Json:
    """Empty if it is malformed, which the agent itself will report."""
    try:
        return table(json.loads(without_comments(text)))
    except (ValueError, RecursionError):
        return {}


def only_urls(words: Iterable[str]) -> list[str]:
    return [each for each in words if re.fullmatch(r"https?://\S+", each)]


def urls_among(variables: Environment) -> list[str]:
    return only_urls(v for name, v in variables.items() if not name.lower().endswith("proxy"))
