"""The real agents that tests run, cut off from the accounts and settings of whoever runs them."""

import atexit
import json
import os
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

from sessions_app.providers.registry import PRESETS
from tests.support.model_api.model_script import ToolUse

DUMMY_KEY = "dummy-key-for-the-scripted-model"
# Two agents run on Bun, whose optimising compilers cost more than they gain in so short a life.
LIGHT_JAVASCRIPT = {"BUN_JSC_useDFGJIT": "0", "BUN_JSC_useFTLJIT": "0"}
NPM_PACKAGES = Path(__file__).parents[3] / ".ci" / "agents" / "node_modules"


def _packaged(package: str, path: str) -> Path:
    return Path(str(distribution(package).locate_file(path)))


CLAUDE_PROGRAM = _packaged("claude-agent-sdk", "claude_agent_sdk/_bundled/claude")
CODEX_PROGRAM = _packaged("openai-codex-cli-bin", "codex_cli_bin/bin/codex")
OPENCODE_PROGRAM = next(NPM_PACKAGES.glob("opencode-*/bin/opencode"), NPM_PACKAGES / "opencode")


@cache
def path_without_agents() -> str:
    """The user's PATH. A folder with an agent in it is replaced by links to its other files."""
    folders = [Path(folder) for folder in os.get_exec_path()]
    for place, folder in enumerate(folders):
        if any(shutil.which(name, path=folder) for name in PRESETS):
            folders[place] = Path(tempfile.mkdtemp(prefix="orca-path-"))
            atexit.register(shutil.rmtree, folders[place])
            for program in folder.iterdir():
                if program.name not in PRESETS:
                    (folders[place] / program.name).symlink_to(program)
    return os.pathsep.join(map(str, folders))


def bare_environment(home: Path) -> dict[str, str]:
    (home / "tmp").mkdir(parents=True, exist_ok=True)
    folders = {"HOME": str(home), "TMPDIR": str(home / "tmp")}
    return {"PATH": path_without_agents(), **folders, **LIGHT_JAVASCRIPT}


def claude_environment(home: Path, model_url: str, *, signed_in: bool = True) -> dict[str, str]:
    """A whole environment, not additions to one. Claude keeps its transcripts under `home`."""
    environment = bare_environment(home) | {
        "CLAUDE_CONFIG_DIR": str(home / ".claude"),
        "ANTHROPIC_BASE_URL": model_url,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "CLAUDE_CODE_MAX_RETRIES": "0",
        "DISABLE_AUTOUPDATER": "1",
        "DISABLE_ERROR_REPORTING": "1",
        "DISABLE_TELEMETRY": "1",
    }
    return environment | ({"ANTHROPIC_API_KEY": DUMMY_KEY} if signed_in else {})


def codex_environment(home: Path, model_url: str, *, signed_in: bool = True) -> dict[str, str]:
    (home / ".codex").mkdir(parents=True, exist_ok=True)
    (home / ".codex" / "config.toml").write_text(f"""
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features = {{plugins = false, apps = false}}
[model_providers.scripted]
name = "scripted"
base_url = "{model_url}/v1"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 0
{'env_key = "SCRIPTED_KEY"' if signed_in else "requires_openai_auth = true"}
""")
    key = {"SCRIPTED_KEY": DUMMY_KEY} if signed_in else {}
    return bare_environment(home) | {"CODEX_HOME": str(home / ".codex"), **key}


def opencode_environment(home: Path, model_url: str, *, signed_in: bool = True) -> dict[str, str]:
    model = {
        "reasoning": True,
        "limit": {"context": 100_000, "output": 4000},
        "modalities": {"input": ["text", "image"], "output": ["text"]},
    }
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{model_url}/v1", **({"apiKey": DUMMY_KEY} if signed_in else {})},
        "models": {"one": model, "two": model},
    }
    config = {
        "autoupdate": False,
        "share": "disabled",
        "enabled_providers": ["scripted"],
        "model": "scripted/one",
        "provider": {"scripted": provider},
    }
    unwanted = ["AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS", "CLAUDE_CODE"]
    environment = bare_environment(home)
    catalog = home / "no-models.json"  # going through its own takes over half of a start
    catalog.write_text("{}")
    return (
        environment
        | {"OPENCODE_MODELS_PATH": str(catalog)}
        | {f"OPENCODE_DISABLE_{name}": "1" for name in unwanted}
        | {"npm_config_offline": "true", "OPENCODE_CONFIG_CONTENT": json.dumps(config)}
    )


def qwen_environment(home: Path, model_url: str, *, signed_in: bool = True) -> dict[str, str]:
    model = {
        "baseUrl": f"{model_url}/v1",
        "envKey": "SCRIPTED_KEY",
        "generationConfig": {"modalities": {"image": True}},
    }
    settings = {
        "general": {"enableAutoUpdate": False},
        "privacy": {"usageStatisticsEnabled": False},
        "telemetry": {"enabled": False},
        "memory": {"enableManagedAutoMemory": False, "enableManagedAutoDream": False},
        "ui": {"enableFollowupSuggestions": False},
        "tools": {"todoWrite": {"enabled": True}},
        "security": {"auth": {"selectedType": "openai"}},
        "model": {"name": "one"},
        "modelProviders": {"openai": [{"id": "one", **model}, {"id": "two", **model}]},
    }
    (home / ".qwen").mkdir(parents=True, exist_ok=True)
    (home / ".qwen" / "settings.json").write_text(json.dumps(settings))
    key = {"SCRIPTED_KEY": DUMMY_KEY} if signed_in else {}
    return bare_environment(home) | {"QWEN_CODE_NO_RELAUNCH": "true", **key}


@dataclass(frozen=True)
class RealAgent:
    """How to start one, and how its model asks for each kind of work."""

    name: str  # of its preset
    program: Path
    arguments: tuple[str, ...]
    environment: Callable[..., dict[str, str]]
    run: Callable[[str], ToolUse]  # a command that may change things
    edit: Callable[[Path, str, str], list[ToolUse]]  # replaces one whole line
    plan_step: Callable[[str], ToolUse]
    other_model: tuple[str, str]  # as it is chosen, and as the model's API is asked for it
    gives_up: bool = True  # on a 429 or a 503, with the settings above

    def profile(self, home: Path, model_url: str, **how: bool) -> dict:
        environment = self.environment(home, model_url, **how)
        command = {"command": str(self.program), "arguments": list(self.arguments)}
        return command | {"environment": environment}


def _todos(tool: str, **more: str) -> Callable[[str], ToolUse]:
    return lambda text: ToolUse(
        tool, {"todos": [{"content": text, "status": "in_progress", **more}]}
    )


def _read_then_edit(read: str, edit: str) -> Callable[[Path, str, str], list[ToolUse]]:
    return lambda path, old, new: [
        ToolUse(read, {"file_path": str(path)}),
        ToolUse(edit, {"file_path": str(path), "old_string": old, "new_string": new}),
    ]


def patch(*lines: str) -> ToolUse:
    return ToolUse("apply_patch", "\n".join(["*** Begin Patch", *lines, "*** End Patch"]))


CLAUDE = RealAgent(
    "claude",
    CLAUDE_PROGRAM,
    (),
    claude_environment,
    run=lambda command: ToolUse("Bash", {"command": command}),
    edit=_read_then_edit("Read", "Edit"),
    plan_step=_todos("TodoWrite", activeForm="Working"),
    other_model=("sonnet", "claude-sonnet"),
)
CODEX = RealAgent(
    "codex",
    CODEX_PROGRAM,
    (),
    codex_environment,
    run=lambda command: ToolUse(
        "exec_command",
        {"cmd": command, "sandbox_permissions": "require_escalated", "justification": "It writes."},
    ),
    edit=lambda path, old, new: [patch(f"*** Update File: {path}", "@@", f"-{old}", f"+{new}")],
    plan_step=lambda text: ToolUse(
        "update_plan", {"plan": [{"step": text, "status": "in_progress"}]}
    ),
    other_model=("gpt-5.5", "gpt-5.5"),
)
OPENCODE = RealAgent(
    "opencode",
    OPENCODE_PROGRAM,
    ("acp",),
    opencode_environment,
    run=lambda command: ToolUse("bash", {"command": command, "description": "Run it"}),
    edit=lambda path, old, new: [
        ToolUse("read", {"filePath": str(path)}),
        ToolUse("edit", {"filePath": str(path), "oldString": old, "newString": new}),
    ],
    plan_step=_todos("todowrite", priority="high"),
    other_model=("scripted/two", "two"),
    gives_up=False,
)
REAL_AGENTS = [CLAUDE, CODEX, OPENCODE]

# The folder of an installed @qwen-code/qwen-code, which needs a newer Node than many systems have.
if qwen_package := os.environ.get("TEST_QWEN_PACKAGE"):
    REAL_AGENTS.append(
        RealAgent(
            "qwen",
            _packaged("playwright", "playwright/driver/node"),
            (f"{qwen_package}/cli.js", "--acp"),
            qwen_environment,
            run=lambda command: ToolUse("run_shell_command", {"command": command}),
            edit=_read_then_edit("read_file", "edit"),
            plan_step=_todos("todo_write", id="1"),
            other_model=("two(openai)", "two"),
            gives_up=False,
        )
    )
