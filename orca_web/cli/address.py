"""The port that the web process listens on, and the addresses that lead to it."""

import errno
import fcntl
import socket
import time
from typing import Any, TextIO
from urllib.parse import urlencode

from orca_web.cli.errors import CommandFailed
from orca_web.platform.config import Config
from orca_web.platform.data_folder import DataFolder

LOOPBACK_FOR_WILDCARD = {"0.0.0.0": "127.0.0.1", "::": "::1"}
# A process that is exiting drops out of sight a moment before it lets go of its port.
BUSY_PORT_SECONDS = 2.0


def listen(host: str, port: int) -> socket.socket:
    try:
        found = socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM)
        family, _, _, _, address = min(found)  # IPv4, where the name has both
        return _bind_patiently(family, address)
    except UnicodeError:
        raise CommandFailed(f"{host} is not a host name or an address. Correct --host.") from None
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise CommandFailed(f"Port {port} is in use. Choose another with --port.") from None
        if error.errno == errno.EACCES:
            raise CommandFailed(
                f"Port {port} is reserved for root. Choose another with --port."
            ) from None
        raise CommandFailed(
            f"Cannot listen on {host}: it is not an address of this machine. "
            "Correct --host or ORCA_BIND_HOST."
        ) from None


def _bind_patiently(family: int, address: tuple[Any, ...]) -> socket.socket:
    deadline = time.monotonic() + BUSY_PORT_SECONDS
    while True:
        try:
            return socket.create_server(address, family=family)
        except OSError as error:
            if error.errno != errno.EADDRINUSE or time.monotonic() > deadline:
                raise
        time.sleep(0.02)


def local_authority(listener: socket.socket) -> str:
    """`host:port`, for a client on this machine."""
    host, port = listener.getsockname()[:2]
    host = LOOPBACK_FOR_WILDCARD.get(host, host)
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def sign_in_link(config: Config, listener: socket.socket, token: str) -> str:
    origin = config.public_url or f"http://{local_authority(listener)}"
    return f"{origin}/login?{urlencode({'token': token})}"


def publish_address(data: DataFolder, origin: str) -> TextIO:
    """For the terminal commands, until the returned file is closed."""
    draft = data.address.with_suffix(".new")
    file = draft.open("w")
    fcntl.flock(file, fcntl.LOCK_EX)
    print(origin, file=file, flush=True)
    draft.replace(data.address)
    return file


def published_address(data: DataFolder) -> str:
    """Empty if no `serve` is running: another program may have its port by now."""
    try:
        with data.address.open() as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return file.read().strip()
    except OSError:
        pass
    return ""
