"""Whether an agent is installed and signed in on this host."""

import math
import threading
import time

from typing_extensions import TypedDict

from orca_web.config import Config
from sessions_app.providers.contract import Agent, AgentMissing
from sessions_app.providers.environment import without_ours

# Asking starts the agent's program. A "no" is kept briefly, as the user may be signing in now.
TRUSTED_FOR = {True: 300, False: 2}  # seconds

_one_at_a_time = threading.Lock()
_answers: dict[str, tuple[bool, float]] = {}


class AgentState(TypedDict):
    name: str
    missing: str
    signed_in: bool


def check(agent: Agent, config: Config) -> AgentState:
    environment = without_ours(config.user_environment)
    try:
        program = agent.locate(config.agent_paths.get(agent.name, ""), environment)
    except AgentMissing as missing:
        return {"name": agent.name, "missing": str(missing), "signed_in": False}
    with _one_at_a_time:
        signed_in, asked_at = _answers.get(agent.name, (False, -math.inf))
        if time.monotonic() - asked_at > TRUSTED_FOR[signed_in]:
            signed_in = agent.is_signed_in(program, environment)
            _answers[agent.name] = (signed_in, time.monotonic())
    return {"name": agent.name, "missing": "", "signed_in": signed_in}
