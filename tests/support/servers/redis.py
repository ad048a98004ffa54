"""A real Redis, run the way `orca-web serve` runs its own."""

import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from orca_web.cli.redis_server import find_redis, is_listening, make_socket_folder, redis_command


@contextmanager
def private_redis(socket_path: Path) -> Iterator[subprocess.Popen]:
    """Listening on entry and gone on exit. Enter it again for a restart that loses everything."""
    make_socket_folder(socket_path)
    command = redis_command(find_redis(), socket_path)
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            while not is_listening(socket_path):
                assert server.poll() is None, server.stdout.read()
                time.sleep(0.01)
            yield server
        finally:
            server.kill()
