"""Passing connections from one socket on to another."""

import socket
import threading
from collections.abc import Callable
from contextlib import suppress


class Relay:
    """A thread for each socket, which ends when that is shut down."""

    def __init__(self) -> None:
        self._open: set[socket.socket] = set()
        self._ended = False

    def begin(self, serve: Callable[..., None], own: socket.socket, *more: object) -> None:
        def run() -> None:
            with own, suppress(OSError):
                if not self._ended:
                    serve(own, *more)
            self._open.discard(own)

        self._open.add(own)
        threading.Thread(target=run, name="relay", daemon=True).start()

    def end(self) -> None:
        self._ended = True
        for each in list(self._open):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def serve(self, server: socket.socket, handle: Callable[[socket.socket], None]) -> None:
        self.begin(self._accept, server, handle)

    def forward(self, server: socket.socket, connect: Callable[[], socket.socket]) -> None:
        self.serve(server, lambda client: self.join(client, connect()))

    def join(self, client: socket.socket, other: socket.socket) -> None:
        """Returns once the client has no more to say. It closes `other`."""
        with other:
            self.begin(_copy, other.dup(), client.dup())
            _copy(client, other.dup())

    def _accept(self, server: socket.socket, handle: Callable[[socket.socket], None]) -> None:
        while True:
            self.begin(handle, server.accept()[0])


def _copy(source: socket.socket, target: socket.socket) -> None:
    with target:
        target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        try:
            while data := source.recv(65536):
                target.sendall(data)
        finally:
            target.shutdown(socket.SHUT_WR)
