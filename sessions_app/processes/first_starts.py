"""Letting an agent's first start go alone: it sets up a home, and others would die of that."""

import threading
import time

from sessions_app.providers.agents import Agent

PATIENCE = 30  # seconds; one that hangs must not hold up the rest for ever

_lock = threading.Lock()
_has_started: set[Agent] = set()
_under_way: dict[Agent, tuple[object, float]] = {}


def may_begin(agent: Agent, starter: object) -> bool:
    with _lock:
        if not agent.protocol.first_start_alone or agent in _has_started:
            return True
        first, began_at = _under_way.setdefault(agent, (starter, time.monotonic()))
        return first is starter or time.monotonic() - began_at > PATIENCE


def end(agent: Agent, starter: object, *, ready: bool) -> None:
    with _lock:
        if ready:
            _has_started.add(agent)
        if agent in _under_way and _under_way[agent][0] is starter:
            del _under_way[agent]
