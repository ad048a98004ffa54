"""OpenCode asks for nothing unless it is told to, so it is started through a launcher of ours."""

import json
import sys
from pathlib import Path

from sessions_app.providers.acp import opencode_launcher
from sessions_app.providers.acp.opencode_launcher import Rule
from sessions_app.providers.contract import Launch, Output
from sessions_app.providers.events import Notice
from sessions_app.providers.our_tools import SERVER

PYTHON = Path(sys.executable).resolve()  # a sandbox does not show Orca's virtual environment
NAME = "OpenCode"  # as it gives it in the handshake
UNRECOGNISED = (
    "It is OpenCode, which would act without asking, and Orca cannot read its rules through this "
    "command. In Settings, give it a command with “opencode” in its name and `acp` as an argument."
)
WITHOUT_PLUGINS = (
    "With --pure, OpenCode leaves out Orca's plugin. It then runs a command line with no program "
    "in it, such as “> file”, without asking. Remove --pure from its arguments in Settings."
)


def is_started_by(launch: Launch) -> bool:
    """By name, since another agent might take the launcher's question for a prompt."""
    if "acp" not in launch.arguments:
        return False
    words = [*launch.command[: launch.command.index("acp")], str(launch.program.resolve())]
    return any("opencode" in Path(word).name.lower() for word in words)


def warnings(launch: Launch) -> list[Output]:
    exposed = is_started_by(launch) and "--pure" in launch.arguments and not launch.confined_with
    return [Notice("without-plugins", WITHOUT_PLUGINS, warning=True)] if exposed else []


def command(launch: Launch) -> list[str]:
    last_rules = [Rule("*", "*", "deny")] if launch.confined_with else []
    if launch.tools:
        last_rules.append(Rule(f"{SERVER}_*", "*", "allow"))
    launcher = [str(PYTHON), "-I", "-S", opencode_launcher.__file__]
    return [*launcher, json.dumps(last_rules), *launch.command]
