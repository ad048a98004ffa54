"""`orca-web login`: hands the terminal to an agent's own sign-in."""

import os
import signal
from argparse import Namespace
from pathlib import Path
from typing import NoReturn

from orca_web.cli.agents import known_agents
from orca_web.cli.errors import CommandFailed
from orca_web.platform.config import Config
from orca_web.platform.environment import without_ours
from sessions_app.providers.agents import AgentMissing


def run(config: Config, arguments: Namespace) -> NoReturn:
    agents = known_agents(config)
    agent = agents.get(arguments.agent)
    if agent is None:
        raise CommandFailed(
            f"There is no agent named {arguments.agent}. Choose from: {', '.join(agents)}."
        )
    try:
        launch = agent.launch(config.agent_paths, without_ours(config.user_environment), Path())
    except AgentMissing as missing:
        raise CommandFailed(str(missing)) from None
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and exec would pass that on
    try:
        os.execve(launch.program, agent.protocol.sign_in_command(launch), launch.environment)
    except OSError as error:
        message = f"Cannot run {launch.program}: {error.strerror}. Reinstall {agent.label}."
        raise CommandFailed(message) from None
