"""The conversations of agents in a sandbox.

Each is carried out to the agent's own home, where resuming outside, rewinding, forking, importing
and the user's terminal all find it. An agent's `sandbox_needs` carries in the one that it resumes.
"""

import logging
from collections.abc import Collection
from pathlib import Path

from sessions_app.models import Worktree
from sessions_app.providers.agents import Agent
from sessions_app.runtime.context import Context
from sessions_app.runtime.sandbox.folders import SandboxFolder

logger = logging.getLogger(__name__)


def carry_out(context: Context, agent: Agent, worktree: Worktree, conversation_id: str) -> None:
    """It blocks. It does nothing if the agent has never been in this worktree's sandbox."""
    home = SandboxFolder.of(context.config, worktree.id).agent_home(agent.name)
    if conversation_id and (history := agent.protocol.history) and home.is_dir():
        environment = agent.environment(context.environment)
        try:
            history.carry_out(conversation_id, environment, Path(worktree.path), home)
        except FileNotFoundError:
            pass  # it has not begun
        except OSError as error:
            logger.warning("Could not carry a conversation out of its sandbox: %s", error)


def forget(context: Context, agent: Agent, conversation_ids: Collection[str]) -> None:
    """In every sandbox of this host."""
    if history := agent.protocol.history:
        for path in context.config.sandboxes_dir.glob("*"):
            if (home := SandboxFolder(path).agent_home(agent.name)).is_dir():
                history.forget(conversation_ids, home)
