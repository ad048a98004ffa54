"""Letting an agent's first start go alone: it sets up a home, and others would die of that."""

import threading
import time
from pathlib import Path

from sessions_app.providers.agents import Agent

PATIENCE = 30  # seconds; one that hangs must not hold up the rest for ever

_lock = threading.Lock()
# By the agent and its `sandbox_home`, since each sandbox has a home of its own.
_has_started: set[tuple[Agent, Path | None]] = set()
_under_way: dict[tuple[Agent, Path | None], tuple[object, float]] = {}


def may_begin(agent: Agent, starter: object, home: Path | None = None) -> bool:
    with _lock:
        if not agent.protocol.first_start_alone or (agent, home) in _has_started:
            return True
        first, began_at = _under_way.setdefault((agent, home), (starter, time.monotonic()))
        return first is starter or time.monotonic() - began_at > PATIENCE


def end(agent: Agent, starter: object, home: Path | None = None, *, ready: bool) -> None:
    key = (agent, home)
    with _lock:
        if ready:
            _has_started.add(key)
        if key in _under_way and _under_way[key][0] is starter:
            del _under_way[key]
