"""What Codex needs in Orca's sandbox. Codex's own sandbox is in `sandbox.py`."""

import tomllib
from contextlib import suppress

from sessions_app.providers.codex.home import codex_home
from sessions_app.providers.contract import Json, Launch, SandboxNeeds
from sessions_app.rules.sandbox import Mount

SETTINGS = ("config.toml", "AGENTS.md", "rules", "prompts", "hooks.json")


def sandbox_needs(launch: Launch) -> SandboxNeeds:
    assert launch.sandbox_home
    home, sessions = codex_home(launch.environment), launch.sandbox_home / "sessions"
    sessions.mkdir(exist_ok=True)
    config: Json = {}
    with suppress(OSError, ValueError):
        config = tomllib.loads((home / "config.toml").read_text("utf-8"))
    provider = config.get("model_providers", {}).get(config.get("model_provider"), {})
    program = launch.program.resolve()
    package = program.parents[1]
    shown = [home / name for name in SETTINGS if (home / name).exists()]
    shown += [package] if (package / "codex-package.json").exists() else []
    key = provider.get("env_key", "OPENAI_API_KEY")
    return SandboxNeeds(
        mounts=[
            *(Mount(each, each) for each in shown),
            Mount(sessions, home / "sessions", writable=True),
        ],
        variables={n: v for n, v in launch.environment.items() if n in (key, "CODEX_HOME")},
        urls=[provider.get("base_url", "")],
        domains=["api.openai.com", "chatgpt.com"],
    )
