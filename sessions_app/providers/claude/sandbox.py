"""Claude Code in a sandbox.

Its folder there is new at each start. The user's settings show in it, to read only, and so do the
few folders that last. Whatever else it writes there is thrown away.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from sessions_app.providers import sandboxed
from sessions_app.providers.claude import carrying
from sessions_app.providers.claude.account import without_declined_key
from sessions_app.providers.claude.keeping import claude_home
from sessions_app.providers.contract import MALFORMED, Environment, Json, Launch, SandboxNeeds
from sessions_app.rules.sandbox import Mount

SETTINGS = (
    *("settings.json", "remote-settings.json", "rules", "skills", "commands", "agents"),
    *("hooks", "scripts", "output-styles", "workflows", "plugins"),
)
SCRIPTS = (".sh", ".bash", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb")
VARIABLES = (
    r"(ANTHROPIC|CLAUDE|MCP|BASH_(DEFAULT|MAX))_\w+|DISABLE_\w+|DO_NOT_TRACK|ENABLE_TOOL_SEARCH"
    r"|API_TIMEOUT_MS|MAX_\w+_TOKENS|USE_BUILTIN_RIPGREP"
)
DOMAINS = ("api.anthropic.com",)
UNWANTED = (
    *("statsig.anthropic.com", "*.sentry.io", "*.datadoghq.com", "downloads.claude.ai"),
    "cdn.growthbook.io",
)


def sandbox_needs(launch: Launch) -> SandboxNeeds:
    assert launch.sandbox_scratch
    environment = without_declined_key(launch.environment)
    home, fresh = claude_home(environment), launch.sandbox_scratch / "claude"
    fresh.mkdir(mode=0o700, parents=True)
    settings, state = _read(home / "settings.json"), _state(launch)
    (fresh / ".claude.json").write_text(json.dumps(state))
    mounts = [Mount(fresh, home, writable=True), *carrying.lasting(launch, home)]
    for name in SETTINGS:
        mounts += sandboxed.shown(launch, home / name, depth=2)
    for path in [*home.glob("*.md"), *_scripts([settings, state], environment)]:
        mounts += sandboxed.shown(launch, path)
    variables = sandboxed.variables_like(VARIABLES, environment)
    variables |= {"CLAUDE_CONFIG_DIR": str(home), "CLAUDE_CODE_PROJECT_DIR_NAME": carrying.PROJECT}
    return SandboxNeeds(
        mounts, variables, [environment.get("ANTHROPIC_BASE_URL", "")], DOMAINS, UNWANTED
    )


def _state(launch: Launch) -> Json:
    environment = launch.environment
    folder = environment.get("CLAUDE_CONFIG_DIR") or environment.get("HOME") or Path.home()
    state = _read(Path(folder, ".claude.json"))
    return {name: state[name] for name in ("mcpServers",) if name in state}


def _scripts(settings: object, environment: Environment) -> Iterator[Path]:
    return iter(())


def _read(path: Path) -> Json:
    with suppress(OSError, *MALFORMED):
        return dict(json.loads(path.read_bytes()))
    return {}
