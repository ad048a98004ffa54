"""Run by git in place of a hook or a filter. It hands its streams to the worker, and waits.

It imports only what Python starts quickly with.
"""

import os
import signal
import socket
import sys


def main() -> int:
    address, *words = sys.argv[1:]
    wish = [os.getcwd(), os.environ.get("GIT_INDEX_FILE", ""), *words]  # noqa: PTH109
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as worker:
        worker.connect(address)
        socket.send_fds(worker, [os.fsencode("\0".join(wish))], [0, 1, 2])
        # It stays until the program has put back what it hid.
        signal.signal(signal.SIGINT, lambda *_: worker.shutdown(socket.SHUT_WR))
        return int(worker.recv(16) or 1)


if __name__ == "__main__":
    sys.exit(main())
