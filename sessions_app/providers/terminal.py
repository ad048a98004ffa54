"""How to start an agent in a terminal as Orca starts it, with no secret on show."""

import re
import shlex
from pathlib import Path

from typing_extensions import TypedDict

from orca_web.platform.text import secret_names, secrets_within
from sessions_app.providers.agents import Agent, AgentMissing
from sessions_app.providers.contract import Environment

# A secret can have any name, so a value is shown only if it is plainly something else: a switch,
# a small number, paths, or an address with no password, query or long part.
_PATH = r"/[^/+=\n]*/[^+=\n]*"
_ADDRESS = r"https?://[\w.-]+(:\d+)?(/[\w.-]{0,15})*"
PLAIN_VALUE = re.compile(rf"true|false|\d{{0,6}}|{_PATH}|{_ADDRESS}")
PLAIN_NAME = re.compile(r"\w+_(MODEL|REGION|PROFILE|PROJECT_ID)")
WORDS_FOR_SECRETS = re.compile(r"(?:^|_)(PASS|PWD|PIN|PAT)(?:_|$)", re.I)


class TerminalStart(TypedDict):
    command: str  # for a POSIX shell
    variables: list[str]  # the names of those that it leaves out


def terminal_start(agent: Agent, paths: Environment, inherited: Environment) -> TerminalStart | str:
    """Or why there is no program to start."""
    try:
        launch = agent.launch(paths, inherited, Path())
    except AgentMissing as missing:
        return str(missing)
    home = agent.protocol.home_variable  # it says where the conversation is, whoever set it
    names = dict.fromkeys([home, *dict(agent.variables)])
    values = {name: launch.environment[name] for name in names if name in launch.environment}
    shown = {n: value for n, value in values.items() if n == home or _is_plain(n, value)}
    assignments = [f"{name}={shlex.quote(value)}" for name, value in shown.items()]
    command = " ".join([*assignments, shlex.join(launch.command)])
    return {"command": command, "variables": [name for name in values if name not in shown]}


def _is_plain(name: str, value: str) -> bool:
    # However short the value is, unlike one that is to be hidden in an agent's output.
    if secret_names({name: value.ljust(64)}) or WORDS_FOR_SECRETS.search(name):
        return False
    plain = PLAIN_NAME.fullmatch(name) or PLAIN_VALUE.fullmatch(value)
    return bool(plain) and not secrets_within(value)
