"""`orca-web login`: hands the terminal to an agent's own sign-in."""

import os
import signal
from argparse import Namespace
from pathlib import Path
from typing import NoReturn

from orca_web.cli.agents import known_agents
from orca_web.cli.problems import Problem
from orca_web.config import Config
from sessions_app.providers.agents import AgentMissing
from sessions_app.providers.environment import without_ours


def run(config: Config, arguments: Namespace) -> NoReturn:
    agents = known_agents(config)
    agent = agents.get(arguments.agent)
    if agent is None:
        raise Problem(
            f"There is no agent named {arguments.agent}. Choose from: {', '.join(agents)}."
        )
    try:
        launch = agent.launch(config.agent_paths, without_ours(config.user_environment), Path())
    except AgentMissing as missing:
        raise Problem(str(missing)) from None
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and exec would pass that on
    try:
        os.execve(launch.program, agent.protocol.sign_in_command(launch), launch.environment)
    except OSError as error:
        message = f"Cannot run {launch.program}: {error.strerror}. Reinstall {agent.label}."
        raise Problem(message) from None
