"""What a worker reports of itself at each heartbeat."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from uuid import UUID

import psutil

from sessions_app.actions.workers import Vitals
from sessions_app.providers.agents import Agent, AgentMissing
from sessions_app.runtime.context import Context


def take_vitals(context: Context, agents: Iterable[Agent], pids: Mapping[UUID, int]) -> Vitals:
    return Vitals(
        agents=[agent.name for agent in agents if _is_installed(agent, context)],
        memory_bytes=psutil.Process().memory_info().rss,
        provider_memory=_memory_of_trees(pids) if pids else {},
    )


def _is_installed(agent: Agent, context: Context) -> bool:
    with suppress(AgentMissing, OSError):
        agent.locate(context.config.agent_paths, context.environment)
        return True
    return False


def _memory_of_trees(pids: Mapping[UUID, int]) -> dict[str, int]:
    children = defaultdict(list)
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            children[psutil.Process(pid).ppid()].append(pid)

    def memory(pid: int) -> int:
        with suppress(psutil.Error, OSError):
            return psutil.Process(pid).memory_info().rss + sum(map(memory, children.pop(pid, [])))
        return 0

    return {str(chat_id): memory(pid) for chat_id, pid in pids.items()}
