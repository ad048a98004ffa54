"""Saving the conversations of this host's chats from their agents' own clean-ups."""

import asyncio
import logging
from collections import defaultdict
from uuid import UUID

from sessions_app.models import Conversation, Worktree, all_agents
from sessions_app.providers.agents import Agent
from sessions_app.runtime.context import Context
from sessions_app.runtime.sandbox.conversations import carry_out

logger = logging.getLogger(__name__)

EVERY = 24 * 3600  # seconds; a turn's end saves its own conversation at once


def keep_conversation(
    context: Context, agent: Agent, conversation_id: str, sandboxed_in: Worktree | None
) -> asyncio.Future[None]:
    """Returns at once, so that the turn's end need not wait for the disk. It never fails."""

    def keep() -> None:
        try:
            if sandboxed_in:
                carry_out(context, agent, sandboxed_in, conversation_id)
            if conversation_id and (history := agent.protocol.history):
                history.keep([conversation_id], agent.environment(context.environment))
        except Exception:  # the chat is settled only after this
            logger.exception("A fault while keeping a conversation.")

    return asyncio.get_running_loop().run_in_executor(None, keep)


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
