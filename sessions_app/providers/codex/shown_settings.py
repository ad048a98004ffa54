"""The user's files that Codex reads in Orca's sandbox: its settings, and what they name."""

import json
import os
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from orca_web.platform.english import _
from sessions_app.providers import sandboxed
from sessions_app.providers.contract import Json, Launch
from sessions_app.providers.files import users_home
from sessions_app.providers.settings import SCRIPTS, expanded, is_program, table, texts
from sessions_app.rules.sandbox import Mount

SETTINGS = (
    *("config.toml", ".env", "AGENTS.md", "AGENTS.override.md", "hooks.json"),
    *("rules", "skills", "prompts", "agents", "hooks"),
)
PLUGINS = ("plugins/cache", ".tmp/plugins", ".tmp/marketplaces")
NAMING_FILES = ("model_instructions_file", "model_catalog_json", "experimental_compact_prompt_file")


def shown_settings(launch: Launch, config: Json, home: Path) -> list[Mount]:
    users = users_home(launch.environment)
    for limits in (home / "config.toml", home / "rules"):  # it must not run without these
        if limits.exists() and not sandboxed.users_own(launch, limits):
            raise OSError(
                _(
                    "%(path)s is kept in a worktree, where an agent could change it. Use a new "
                    "worktree of that repository."
                )
                % {"path": limits}
            )
    names = [*SETTINGS, *(PLUGINS if table(config, "plugins") else ())]
    settings = [*(home / name for name in names), users / ".agents" / "skills"]
    mounts = [mount for each in settings for mount in sandboxed.shown(launch, each, depth=2)]
    # Nothing can be mounted over a link, and those in these folders show as they are.
    tools = [Path(each) for each in os.get_exec_path(launch.environment)]
    beside = [each.parent for each in tools if not users.is_relative_to(each.parent)]
    whole = [*settings, *tools, *beside]
    for path in {*_files(launch, config, home, users), *_programs(config, home, users)}:
        if real := sandboxed.users_own(launch, path):
            at_home = path.is_relative_to(users) or path.is_relative_to(home)
            hidden = at_home and not any(map(path.is_relative_to, whole))
            mounts += [Mount(real, place) for place in {real, path if hidden else real}]
    return mounts


def _files(launch: Launch, config: Json, home: Path, users: Path) -> Iterator[Path]:
    roles = [table(config, "agents", name).get("config_file") for name in table(config, "agents")]
    certificate = launch.environment.get("CODEX_CA_CERTIFICATE")
    for named in [*map(config.get, NAMING_FILES), *roles, certificate]:
        if isinstance(named, str) and (path := home / expanded(named, users)).is_file():
            yield Path(os.path.normpath(path))


def _programs(config: Json, home: Path, users: Path) -> Iterator[Path]:
    """Of hooks and MCP servers. Any other file or folder that they name may be private."""
    commands = [config.get(name) for name in ("hooks", "mcp_servers", "notify")]
    with suppress(OSError, ValueError):
        commands.append(json.loads((home / "hooks.json").read_bytes()))
    for path in (expanded(word, users) for word in _words(commands)):
        is_users = path.is_relative_to(users) or path.suffix in SCRIPTS
        if is_users and path.is_absolute() and is_program(path):
            yield path


def _words(settings: object) -> Iterator[str]:
    for text in texts(settings):
        yield text
        with suppress(ValueError):
            yield from shlex.split(text)
