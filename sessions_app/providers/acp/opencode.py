"""OpenCode asks for nothing unless it is told to, so it is started through a launcher of ours."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path

from orca_web.platform.english import _
from sessions_app.providers.acp import opencode_launcher
from sessions_app.providers.acp.opencode_launcher import Rule
from sessions_app.providers.contract import Json, Launch, Output
from sessions_app.providers.events import Command, Notice
from sessions_app.providers.files import agent_home
from sessions_app.providers.our_tools import SERVER

PYTHON = Path(sys.executable).resolve()  # a sandbox does not show Orca's virtual environment
OUR_FILES = (Path(opencode_launcher.__file__), opencode_launcher.PLUGIN)
IN_SANDBOX = Path("/run/orca-opencode")  # where those show, without the rest of Orca
XDG = {"CONFIG": ".config", "DATA": ".local/share", "STATE": ".local/state", "CACHE": ".cache"}
NAME = "OpenCode"  # as it gives it in the handshake
MODEL_CALLED = "_orca/model_called"  # from our plugin
UNRECOGNISED = _(
    "It is OpenCode, which would act without asking, and Orca cannot read its rules "
    "through this command. In Settings, give it a command with “opencode” in its "
    "name and `acp` as an argument."
)
WITHOUT_PLUGINS = _(
    "With --pure, OpenCode leaves out Orca's plugin. It then runs a command line "
    "with no program in it, such as “> file”, without asking. Remove --pure from "
    "its arguments in Settings."
)
COMPACT = Command("compact", "Summarise the conversation, to free up context")  # it omits this one


def is_started_by(launch: Launch) -> bool:
    """By name, since another agent might take the launcher's question for a prompt."""
    if "acp" not in launch.arguments:
        return False
    words = [*launch.command[: launch.command.index("acp")], str(launch.program.resolve())]
    return any("opencode" in Path(word).name.lower() for word in words)


def folder_of(launch: Launch, kind: str) -> Path:
    return agent_home(launch.environment, f"XDG_{kind}_HOME", XDG[kind]) / "opencode"


def has_our_plugin(launch: Launch) -> bool:
    by_variable = launch.environment.get("OPENCODE_PURE", "").lower() not in ("", "0", "false")
    return "--pure" not in launch.arguments and not by_variable


def warnings(launch: Launch) -> list[Output]:
    exposed = is_started_by(launch) and "--pure" in launch.arguments and not launch.confined_with
    exposed = exposed and not launch.sandbox_home
    return [Notice("without-plugins", WITHOUT_PLUGINS, warning=True)] if exposed else []


def reworded(blocks: list[Json], commands: Sequence[Command]) -> list[Json]:
    """OpenCode drops, without a word, a message that begins with "/" and is no command of its.

    For such a message, this gives one that it will take. Its list of commands can come after the
    first message, so we know only afterwards.
    """
    text = blocks[0].get("text", "") if blocks else ""
    word = next(iter(text.split(maxsplit=1)), "")
    known = {"", COMPACT.name, *(each.name for each in commands)}
    if not word.startswith("/") or word[1:] in known:
        return []
    return [{"type": "text", "text": f"Message: {text}"}, *blocks[1:]]


def command(launch: Launch) -> list[str]:
    last_rules = [Rule("*", "*", "deny")] if launch.confined_with else []
    if launch.tools:
        last_rules.append(Rule(f"{SERVER}_*", "*", "allow"))
    script = IN_SANDBOX / OUR_FILES[0].name if launch.sandbox_home else OUR_FILES[0]
    return [str(PYTHON), "-I", "-S", str(script), json.dumps(last_rules), *launch.command]
