"""Passing connections from one socket on to another."""

import errno
import resource
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

DESCRIPTORS = min(resource.getrlimit(resource.RLIMIT_NOFILE)[1] % 2**63, 8192)  # -1 is no limit
MOST_IN_ALL = DESCRIPTORS // 4  # each connection takes two, and half are kept for other work
MOST = min(MOST_IN_ALL // 2, 256)  # for a relay and its branches
WAIT_FOR_A_PLACE = 5  # seconds, in which a burst can pass
HALF_CLOSED = 600  # seconds that an answer may take once the client has no more to say

_places_in_all = threading.Semaphore(MOST_IN_ALL)

Handler = Callable[[socket.socket], None]


class Relay:
    """A thread for each socket, which ends when that is shut down."""

    def __init__(self, trunk: "Relay | None" = None) -> None:
        """It ends with its `trunk` at the latest, and shares that one's places."""
        self._trunk = trunk
        self._places: threading.Semaphore = trunk._places if trunk else threading.Semaphore(MOST)
        self._open: set[socket.socket] = set()
        self._ended = False

    @property
    def ended(self) -> bool:
        return self._ended or bool(self._trunk and self._trunk.ended)

    def begin(self, serve: Callable[..., None], own: socket.socket, *more: object) -> None:
        """It closes `own`."""

        def run() -> None:
            with suppress(OSError), self.holding(own):
                serve(own, *more)

        self._note(own)  # now, so that nothing listens any more once `end` has returned
        try:
            _start(run)
        except OSError:
            self._forget(own)
            own.close()
            raise

    @contextmanager
    def holding(self, own: socket.socket) -> Iterator[None]:
        """Meanwhile `end` shuts it down. Afterwards it is closed."""
        with own:
            self._note(own)
            try:
                if self.ended:
                    raise ConnectionAbortedError
                yield
            finally:
                self._forget(own)

    def end(self) -> None:
        self._ended = True
        cut(*self._open.copy())

    def serve(self, server: socket.socket, handle: Handler, busy: bytes = b"") -> None:
        """`busy` is said to a client for whom there is no place."""
        usual, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= usual < DESCRIPTORS:
            resource.setrlimit(resource.RLIMIT_NOFILE, (DESCRIPTORS, most))
        self.begin(self._accept, server, handle, busy)

    def forward(self, server: socket.socket, connect: Callable[[], socket.socket]) -> None:
        self.serve(server, lambda client: self.join(client, connect()))

    def join(self, client: socket.socket, other: socket.socket) -> None:
        """Returns once neither has more to say. It closes `other`."""
        with self.holding(other):
            answering = _start(partial(_copy_answers, other, client))
            with suppress(OSError):  # it may have answered without hearing the client out
                _copy(client, other)
            answering.join(HALF_CLOSED)
            if answering.is_alive():
                cut(client, other)
                answering.join()

    def _note(self, own: socket.socket) -> None:
        self._open.add(own)
        if self._trunk:
            self._trunk._note(own)

    def _forget(self, own: socket.socket) -> None:
        self._open.discard(own)
        if self._trunk:
            self._trunk._forget(own)

    def _accept(self, server: socket.socket, handle: Handler, busy: bytes) -> None:
        patience = WAIT_FOR_A_PLACE
        while not self.ended:
            try:
                client = server.accept()[0]
                if self._take_a_place(patience):
                    patience = WAIT_FOR_A_PLACE
                    self._attend(client, handle)
                else:
                    patience = 0  # those behind it have waited as long
                    with client, suppress(OSError):
                        client.send(busy, socket.MSG_DONTWAIT)
            except OSError as error:
                if error.errno in (errno.EINVAL, errno.EBADF):  # it was shut down
                    return
                time.sleep(0.1)  # descriptors or threads are short

    def _take_a_place(self, patience: float) -> bool:
        if not self._places.acquire(timeout=patience):
            return False
        if not _places_in_all.acquire(timeout=patience):
            self._places.release()
            return False
        return True

    def _attend(self, client: socket.socket, handle: Handler) -> None:
        def leave() -> None:
            self._places.release()
            _places_in_all.release()

        def run() -> None:
            try:
                with suppress(OSError), self.holding(client):
                    handle(client)
            finally:
                leave()

        try:
            _start(run)
        except OSError:
            client.close()
            leave()
            raise


def cut(*sockets: socket.socket) -> None:
    """Whichever thread waits on one of them goes on."""
    for each in sockets:
        with suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)


def _start(work: Callable[[], None]) -> threading.Thread:
    thread = threading.Thread(target=work, name="relay", daemon=True)
    try:
        thread.start()
    except RuntimeError as error:
        raise OSError(errno.EAGAIN, str(error)) from None
    return thread


def _copy(source: socket.socket, target: socket.socket) -> None:
    try:
        target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        while data := source.recv(65536):
            target.sendall(data)
    finally:
        target.shutdown(socket.SHUT_WR)


def _copy_answers(other: socket.socket, client: socket.socket) -> None:
    try:
        _copy(other, client)
    except OSError:
        cut(client, other)
