"""What OpenCode needs in Orca's sandbox: the user's settings to read, and a database of its own."""

import glob
import os
import re
from collections.abc import Iterator
from pathlib import Path

from sessions_app.providers.acp import opencode, opencode_launcher, opencode_logins
from sessions_app.providers.acp.belongings import (
    all_shown,
    home_of,
    kept,
    of_python,
    only_urls,
    parsed,
    passing,
    path_of,
    programs_in,
    settings_text,
)
from sessions_app.providers.acp.opencode import folder_of
from sessions_app.providers.acp.opencode_providers import reach
from sessions_app.providers.contract import Json, Launch, SandboxNeeds
from sessions_app.providers.sandboxed import variables_like
from sessions_app.providers.settings import table, texts
from sessions_app.rules.sandbox import Mount

OWN_VARIABLES = r"OPENCODE_(?!SERVER_|CONSOLE_)\w+|XDG_(CONFIG|DATA|STATE)_HOME"
SETTINGS_FILES = ("config.json", "opencode.json", "opencode.jsonc")
OF_OTHER_AGENTS = (".claude/CLAUDE.md", ".claude/skills", ".agents/skills")
KEPT_DATA = ("snapshot", "storage", "tool-output", "plans")
VARIABLE, FILE = re.compile(r"\{env:([^}]+)\}"), re.compile(r"\{file:([^}]+)\}")


def needs(launch: Launch) -> SandboxNeeds:
    environment, folders = launch.environment, _settings_folders(launch)
    files = [folder / name for folder in folders for name in SETTINGS_FILES]
    files += _named_by(launch, "OPENCODE_CONFIG")
    sources = [(file.parent, settings_text(launch, file)) for file in files]
    sources.append((launch.folder, environment.get(opencode_launcher.SETTINGS, "")))
    mounts = [mount for folder in folders for mount in _settings_shown(launch, folder)]
    variables = variables_like(OWN_VARIABLES, environment)
    all_settings = []
    for base, text in sources:
        variables |= {n: environment[n] for n in VARIABLE.findall(text) if n in environment}
        text = VARIABLE.sub(lambda found: environment.get(found[1], ""), text)
        all_settings.append(settings := parsed(text))
        mounts += _named_in(launch, settings, base)

    cache = folder_of(launch, "CACHE")
    catalog = [*_named_by(launch, "OPENCODE_MODELS_PATH"), cache / "models.json"][0]
    if catalog.is_file():
        variables["OPENCODE_MODELS_PATH"] = str(catalog)
    providers = reach(launch, all_settings, catalog)
    to_read = [*_named_by(launch, "OPENCODE_CONFIG"), catalog]
    to_read += [home_of(launch) / name for name in OF_OTHER_AGENTS]
    to_read.append(folder_of(launch, "STATE") / "model.json")  # the model that was last used
    lent = [cache / name for name in opencode_launcher.DOWNLOADS]
    database = kept(launch, "database")
    assert launch.sandbox_home
    locks = launch.sandbox_home / "locks"  # over the cache, which a worktree's chats share
    locks.mkdir(parents=True, exist_ok=True)
    return SandboxNeeds(
        mounts=[
            *mounts,
            *all_shown(launch, to_read),
            *all_shown(launch, [*lent, *of_python(opencode.PYTHON)], depth=0),
            *(Mount(each, opencode.IN_SANDBOX / each.name) for each in opencode.OUR_FILES),
            *opencode_logins.mounts(launch),
            *(Mount(kept(launch, n), folder_of(launch, "DATA") / n, True) for n in KEPT_DATA),
            Mount(database, database, writable=True),
            Mount(locks, folder_of(launch, "STATE") / "locks", writable=True),
        ],
        variables={
            **providers.variables,
            **variables,
            "OPENCODE_DB": str(database / "opencode.db"),
            "OPENCODE_DISABLE_AUTOUPDATE": "1",
            "OPENCODE_DISABLE_MODELS_FETCH": "1",
            opencode_launcher.USERS_CACHE: str(cache),
            opencode_launcher.LOGINS: str(opencode_logins.file_of(launch)),
        },
        urls=[*providers.urls, *(url for each in all_settings for url in _urls_in(each))],
        domains=providers.domains,
        unwanted=["models.opencode.ai", "models.dev"],
    )


def _named_by(launch: Launch, variable: str) -> list[Path]:
    return [launch.folder / word for word in [launch.environment.get(variable)] if word]


def _settings_folders(launch: Launch) -> list[Path]:
    usual = [folder_of(launch, "CONFIG"), home_of(launch) / ".opencode"]
    return [*usual, *_named_by(launch, "OPENCODE_CONFIG_DIR")]


def _settings_shown(launch: Launch, folder: Path) -> list[Mount]:
    """OpenCode dies if it cannot add its `.gitignore`, and runs npm wherever it can write."""
    if (folder / ".gitignore").exists():
        return all_shown(launch, [folder])
    entries = all_shown(launch, folder.glob("*"))
    has_code = any(folder.glob("plugin*")) or any(folder.glob("tool*"))
    if has_code or not (entries or folder == folder_of(launch, "CONFIG")):
        return entries
    frame = passing(launch)
    (frame / ".gitignore").touch()
    for each in entries:
        if each.place.parent == folder:
            place = frame / each.place.name
            place.mkdir(exist_ok=True) if each.source.is_dir() else place.touch()
    return [Mount(frame, folder), *entries]


def _named_in(launch: Launch, settings: Json, base: Path) -> list[Mount]:
    included = [name for text in texts(settings) for name in FILE.findall(text)]
    paths = [path_of(launch, name, base) for name in included]
    paths += [path_of(launch, name) for name in texts(table(settings, "skills"), "paths")]
    for pattern in (path_of(launch, name) for name in texts(settings.get("instructions"))):
        if pattern.is_absolute():
            paths += map(Path, glob.glob(str(pattern)))  # noqa: PTH207
    listed = settings.get("plugin")
    # Each is a name, or a name and its options.
    names = [next(texts(each), "") for each in (listed if isinstance(listed, list) else [])]
    plugins = [path_of(launch, name, base) for name in names if name]
    commands = texts([settings.get(name) for name in ("mcp", "lsp", "formatter")], "command")
    # What lies in a settings folder shows with it, and a mount must not cover a link there.
    folders = _settings_folders(launch)
    paths = [Path(os.path.normpath(each)) for each in [*paths, *plugins]]
    mounts = [*all_shown(launch, paths), *programs_in(launch, [*commands, *map(str, plugins)])]
    return [each for each in mounts if not any(map(each.place.is_relative_to, folders))]


def _urls_in(settings: Json) -> Iterator[str]:
    for server in table(settings, "mcp").values():
        if table(server).get("enabled") is not False:
            yield from only_urls(texts(server, "url"))
    yield from only_urls(texts([settings.get("instructions"), settings.get("skills")]))
