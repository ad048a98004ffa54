from sessions_app.providers.claude import CLAUDE
from sessions_app.providers.contract import Agent

AGENTS: dict[str, Agent] = {agent.name: agent for agent in [CLAUDE]}
