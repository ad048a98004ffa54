"""A small server, which the tests run as a project's own. It listens on an address and a port."""

import shlex
import socket
import sys


def listening(port: str = "0", address: str = "127.0.0.1") -> str:
    """A shell command. `port` may name a variable."""
    return f"{shlex.join([sys.executable, '-IS', __file__, address])} {port}"


if __name__ == "__main__":
    family = socket.AF_INET6 if ":" in sys.argv[1] else socket.AF_INET
    with socket.create_server((sys.argv[1], int(sys.argv[2])), family=family) as server:
        print("Listening on", server.getsockname()[1], flush=True)
        while True:
            server.accept()[0].close()
            print("A visit", flush=True)
