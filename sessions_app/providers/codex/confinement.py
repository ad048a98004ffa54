"""What Codex needs in Orca's sandbox. Codex's own sandbox is in `sandbox.py`.

Its home there is new at each start. The user's settings show in it, to read only, and so does what
one thread keeps. Whatever else it writes there is thrown away.
"""

import json
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from sessions_app.providers import sandboxed
from sessions_app.providers.codex import carrying
from sessions_app.providers.codex.home import codex_home
from sessions_app.providers.codex.shown_settings import shown_settings
from sessions_app.providers.codex.user_config import read_config
from sessions_app.providers.contract import Json, Launch, SandboxNeeds
from sessions_app.providers.settings import table
from sessions_app.rules.sandbox import Mount

COPIED = ("installation_id", "models_cache.json")  # which it would make or fetch at each start
VARIABLES = r"OPENAI_(BASE_URL|ORGANIZATION|PROJECT)|CODEX_(ACCESS_TOKEN|CA_CERTIFICATE)"
OPENAI = ("api.openai.com", "chatgpt.com")
TELEMETRY = ("ab.chatgpt.com", "*.sentry.io")
PLUGIN_SYNC = ("github.com", "api.github.com", "codeload.github.com")


def command_inside(launch: Launch) -> list[str]:
    package = _package(launch.program)
    # The standalone installer reaches its program through links in Codex's home.
    program = launch.program.resolve() if package else launch.program
    settings: Json = {
        "sqlite_home": str(_home(launch) / carrying.DATABASES),
        "cli_auth_credentials_store": "ephemeral",
        "features.apps": False,  # they act in the user's mail and drive, and nobody would be asked
    }
    if not table(read_config(launch), "plugins"):
        settings["features.plugins"] = False  # or it fetches their catalogue at each start
    words = [
        word
        for name, value in settings.items()
        for word in ("-c", f"{name}={json.dumps(value, ensure_ascii=False)}")
    ]
    return [str(program), *launch.arguments, *words]


def sandbox_needs(launch: Launch) -> SandboxNeeds:
    assert launch.sandbox_scratch
    config, environment = read_config(launch), launch.environment
    home, fresh = _home(launch), launch.sandbox_scratch / "codex"
    fresh.mkdir(mode=0o700, parents=True)
    for name in COPIED:
        with suppress(OSError):
            shutil.copyfile(home / name, fresh / name)
    kept = carrying.carry_in(launch)
    mounts = [Mount(fresh, home, writable=True)]
    mounts += [Mount(kept / n, home / n, True) for n in (carrying.SESSIONS, carrying.DATABASES)]
    mounts += shown_settings(launch, config, home)
    mounts += [Mount(each, each) for each in _programs(launch.program)]

    chosen = config.get("model_provider", "openai")
    provider = table(config, "model_providers", chosen)
    servers = [table(config, "mcp_servers", name) for name in table(config, "mcp_servers")]
    users = [provider, *(each for each in servers if each.get("enabled", True))]
    named = {name for each in users for name in _variables_named(each)}
    variables = {name: environment[name] for name in named & environment.keys()}
    variables |= sandboxed.variables_like(VARIABLES, environment) | {"CODEX_HOME": str(home)}

    urls = [each.get(key) for each in users for key in ("base_url", "url")]
    of_openai = chosen == "openai" or provider.get("requires_openai_auth")
    if of_openai:
        urls += [config.get("openai_base_url"), config.get("chatgpt_base_url")]
        urls += [environment.get("OPENAI_BASE_URL")]
    unwanted = [*TELEMETRY, *(() if of_openai else OPENAI)]
    return SandboxNeeds(
        mounts,
        variables,
        urls=[url for url in urls if isinstance(url, str)],
        domains=OPENAI if of_openai else (),
        unwanted=[*unwanted, *(PLUGIN_SYNC if table(config, "plugins") else ())],
    )


def _home(launch: Launch) -> Path:
    """As Codex spells it, since it trusts a hook by the path of its file."""
    home = codex_home(launch.environment)
    return home.resolve() if launch.environment.get("CODEX_HOME") else home


def _variables_named(user: Json) -> Iterator[str]:
    """By a model provider or an MCP server."""
    names = [user.get("env_key"), user.get("bearer_token_env_var")]
    with suppress(TypeError):
        names += [*table(user, "env_http_headers").values(), *user.get("env_vars", ())]
    for name in names:
        yield str(name.get("name") if isinstance(name, dict) else name)


def _package(program: Path) -> Path | None:
    """Of Codex and its helpers. A package of npm's shows without this."""
    folder = program.resolve().parent.parent
    return folder if (folder / "codex-package.json").is_file() else None


def _programs(program: Path) -> list[Path]:
    if package := _package(program):
        return [package]
    beside = program.resolve().parent.glob("codex*")
    return [each for each in beside if each.is_file() and not each.is_symlink()]
