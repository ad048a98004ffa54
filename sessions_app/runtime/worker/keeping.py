"""Saving the conversations of this host's chats from their agents' own clean-ups."""

import asyncio
from collections import defaultdict
from uuid import UUID

from sessions_app.models import Conversation, all_agents
from sessions_app.providers.agents import Agent
from sessions_app.runtime.context import Context

EVERY = 24 * 3600  # seconds; a turn's end saves its own conversation at once


def keep_conversation(context: Context, agent: Agent, conversation_id: str) -> None:
    """Returns at once, so that the turn's end does not wait for the disk."""
    if conversation_id and (history := agent.protocol.history):
        environment, loop = agent.environment(context.environment), asyncio.get_running_loop()
        loop.run_in_executor(None, history.keep, [conversation_id], environment)


async def keep_conversations(context: Context) -> None:
    for agent, ids in await context.db(_by_agent, context.host_id):
        if history := agent.protocol.history:
            await asyncio.to_thread(history.keep, ids, agent.environment(context.environment))


def _by_agent(host_id: UUID) -> list[tuple[Agent, set[str]]]:
    here = Conversation.objects.filter(chat__worktree__repository__host=host_id)
    ids: defaultdict[str, set[str]] = defaultdict(set)
    for name, conversation_id in here.values_list("chat__agent", "id"):
        ids[name].add(conversation_id)
    return [(agent, ids[name]) for name, agent in all_agents().items() if name in ids]
