"""Which ports a worktree and each of its run commands get."""

from collections.abc import Collection, Mapping

from sessions_app.rules.project_commands import MOST

BLOCK = MOST  # a port for each run command
LOWEST, EPHEMERAL = 10_000, 32_768
# Browsers refuse the first. Memcached, Ollama, RabbitMQ, Vite, MongoDB and others want the rest.
CUSTOMARY = (10080, 11211, 11434, 15672, 16686, 19000, 24678, 25672, 26257, 27017)
USUAL_NAMES = ("dev", "server", "start")


def block(first: int | None) -> range:
    return range(first, first + BLOCK) if first else range(0)


def blocks_below(ephemeral: int) -> list[int]:
    """The first port of each. A system that leaves us little room is shared with all the same."""
    end = min(ephemeral, EPHEMERAL) if ephemeral >= LOWEST + 100 * BLOCK else EPHEMERAL
    firsts = range(LOWEST, end - BLOCK + 1, BLOCK)
    return [first for first in firsts if not any(port in block(first) for port in CUSTOMARY)]


def in_order(names: Collection[str]) -> list[str]:
    """The likeliest to serve pages first. PostgreSQL would not keep the user's own order."""
    return [name for name in USUAL_NAMES if name in names] + sorted({*names} - {*USUAL_NAMES})


def share_out(first: int | None, names: Collection[str], had: Mapping[str, int]) -> dict[str, int]:
    """A port of the block for each name, which keeps the one that it had."""
    kept = {name: port for name, port in had.items() if name in names and port in block(first)}
    free = (port for port in block(first) if port not in kept.values())
    return kept | dict(zip(in_order({*names} - {*kept}), free, strict=False))
