"""Which ports of this machine are in use."""

import errno
import socket
from contextlib import suppress
from pathlib import Path

from sessions_app.rules.ports import EPHEMERAL

# What to connect to, for each address on which a server can be reached through loopback.
LOOPBACK = {
    "127.0.0.1": ("127.0.0.1",),
    "0.0.0.0": ("127.0.0.1",),
    "::ffff:127.0.0.1": ("127.0.0.1",),  # as Java has it
    "::1": ("::1",),
    "::": ("::1", "127.0.0.1"),  # a container may have no ::1
}


def first_ephemeral_port() -> int:
    with suppress(OSError):
        return int(Path("/proc/sys/net/ipv4/ip_local_port_range").read_text().split()[0])
    return EPHEMERAL


def is_taken(port: int) -> bool:
    """It only binds, so that no server logs a visit."""
    for address in LOOPBACK:
        try:
            with socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET) as probe:
                probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                probe.bind((address, port))
        except OSError as error:  # a machine may have no IPv6
            if error.errno == errno.EADDRINUSE:
                return True
    return False


def answers(port: int) -> bool:
    """Unlike binding, this cannot get in the way of a server that is starting."""
    for address in ("127.0.0.1", "::1"):
        with suppress(OSError), socket.create_connection((address, port), timeout=0.5):
            return True
    return False
