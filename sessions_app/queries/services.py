"""The servers of a worktree, and which ports a preview of it may reach."""

from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

from orca_web.platform.config import Config
from sessions_app.models import Worktree
from sessions_app.rules.ports import block, in_order, share_out


@dataclass(frozen=True)
class Service:
    name: str
    state: str  # starting, running, stopped or failed
    port: int | None  # where it listens, or else the one that it is given


def services_of(worktree: Worktree) -> list[Service]:
    names = worktree.repository.run_commands
    ports = share_out(worktree.port, names, worktree.service_ports)
    return [Service(name, "stopped", ports.get(name)) for name in in_order(names)]


def preview_addresses(worktree: Worktree, port: int, config: Config) -> list[str]:
    """The loopback addresses to try for that port, or none if the port is not this worktree's.

    Call it on the worktree's host, from a thread, for each connection.
    """
    if worktree.is_gone or port in _orcas_ports(config):
        return []
    return ["127.0.0.1", "::1"] if port in block(worktree.port) else []


def _orcas_ports(config: Config) -> set[int | None]:
    """The tool server's is ephemeral, and so in no block."""
    urls = [config.public_url, config.redis_url, config.database_url]
    with suppress(OSError):
        urls.append(config.data.address.read_text().strip())
    return {urlsplit(url).port for url in urls}
