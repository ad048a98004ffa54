"""Finding an agent's program, as a worker would."""

from pathlib import Path

from orca_web.cli.problems import Problem
from orca_web.config import Config
from sessions_app.providers.contract import Agent, AgentMissing
from sessions_app.providers.environment import without_ours


def locate_agent(config: Config, agent: Agent) -> tuple[Path, dict[str, str]]:
    """Its program, and the environment to run that in."""
    environment = without_ours(config.user_environment)
    try:
        return agent.locate(config.agent_paths[agent.name], environment), environment
    except AgentMissing as missing:
        raise Problem(str(missing)) from None
