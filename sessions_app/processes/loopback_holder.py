"""The program that holds a worktree's network namespace. `loopback` starts it there.

Each caller gets a new socket of that namespace, and this program's pid. It ends once nothing has
called or run there for a while. It imports little, since every sandbox waits for it.
"""

import _socket
import os
import sys

LINGER = 15  # seconds, for a command that has been prepared to begin


def has_company() -> bool:
    own = os.stat("/proc/self/ns/net")
    for name in os.listdir("/proc"):
        try:
            is_other = name.isdigit() and int(name) != os.getpid()
            if is_other and os.path.samestat(os.stat(f"/proc/{name}/ns/net"), own):
                return True
        except OSError:  # it has ended, or is not ours
            pass
    return False


def answer(caller: _socket.socket) -> None:
    caller.settimeout(5)
    made = _socket.socket(int(caller.recv(8)))
    rights = (_socket.SOL_SOCKET, _socket.SCM_RIGHTS, made.fileno().to_bytes(4, sys.byteorder))
    caller.sendmsg([b"%d" % os.getpid()], [rights])


def main() -> None:
    server = _socket.socket(fileno=int(sys.argv[1]))
    server.settimeout(LINGER)
    if os.fork():
        return
    while True:
        try:
            descriptor, _address = server._accept()  # type: ignore[attr-defined]
            answer(_socket.socket(fileno=descriptor))
        except TimeoutError:
            if not has_company():
                return
        except (OSError, ValueError):  # the caller has gone
            pass


if __name__ == "__main__":
    main()
