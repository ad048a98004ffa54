"""`orca-web login`: hands the terminal to an agent's own sign-in."""

import os
import signal
from argparse import Namespace
from typing import NoReturn

from orca_web.cli.agents import locate_agent
from orca_web.cli.problems import Problem
from orca_web.config import Config
from sessions_app.providers.registry import AGENTS


def run(config: Config, arguments: Namespace) -> NoReturn:
    agent = AGENTS.get(arguments.agent)
    if agent is None:
        raise Problem(
            f"There is no agent named {arguments.agent}. Choose from: {', '.join(AGENTS)}."
        )
    program, environment = locate_agent(config, agent)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and exec would pass that on
    try:
        os.execve(program, [str(program), *agent.sign_in_arguments], environment)
    except OSError as error:
        raise Problem(f"Cannot run {program}: {error.strerror}. Reinstall {agent.label}.") from None
