"""The protocols that Orca speaks, and the agents that it knows without being told."""

from orca_web.platform.english import _
from sessions_app.providers.acp import ACP
from sessions_app.providers.agents import Agent
from sessions_app.providers.claude import CLAUDE
from sessions_app.providers.codex import CODEX

PROTOCOLS = {protocol.name: protocol for protocol in [CLAUDE, CODEX, ACP]}


def _from_npm(name: str, label: str, argument: str, package: str) -> Agent:
    how_to_install = _("Install it with `npm install -g %(package)s`.") % {"package": package}
    return Agent(name, label, ACP, name, (argument,), how_to_install=how_to_install)


PRESETS = {
    agent.name: agent
    for agent in [
        Agent("claude", "Claude", CLAUDE),
        Agent("codex", "Codex", CODEX),
        _from_npm("opencode", "OpenCode", "acp", "opencode-ai"),
        _from_npm("qwen", "Qwen Code", "--acp", "@qwen-code/qwen-code"),
        _from_npm("gemini", "Gemini CLI", "--acp", "@google/gemini-cli"),
    ]
}


def preset_or_stand_in(name: str) -> Agent:
    """A chat outlives its profile. The stand-in has no program, and says so when it is started."""
    return PRESETS.get(name) or Agent(name, name, ACP)
