"""The HTTP proxy that is a sandbox's only way out.

A connection carries one tunnel or one request, so its host is the one that the gate has seen.
"""

import base64
import socket
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from urllib.parse import SplitResult, unquote, urlsplit

import h11

from sessions_app.processes.relay import Relay
from sessions_app.rules.domains import Domain, destination
from sessions_app.rules.upstream import upstream_for
from sessions_app.runtime.sandbox.gate import Gate, Refused

Headers = list[tuple[bytes, bytes]]

LONGEST_HEAD = 65536  # bytes
HEAD_PATIENCE, CONNECT_PATIENCE, SILENCE = 30, 10, 3600  # seconds
HOP_BY_HOP = {
    *(b"connection", b"proxy-connection", b"keep-alive", b"proxy-authorization", b"te"),
    *(b"upgrade", b"expect", b"host"),
}
CLOSE = (b"Connection", b"close")


class _Peer:
    """One side's socket, read and written as HTTP."""

    def __init__(self, line: socket.socket, role: type[h11.CLIENT] | type[h11.SERVER]) -> None:
        self.line, self.http = line, h11.Connection(role, LONGEST_HEAD)
        line.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)

    def next(self) -> object:
        while (event := self.http.next_event()) is h11.NEED_DATA:
            self.http.receive_data(self.line.recv(LONGEST_HEAD))
        return event

    def response(self) -> h11.Response:
        while not isinstance(event := self.next(), h11.Response):
            if not isinstance(event, h11.InformationalResponse):
                raise ConnectionResetError("It gave no answer.")
        return event

    def send(self, event: h11.Event) -> None:
        self.line.sendall(self.http.send(event) or b"")

    def pass_body(self, to: "_Peer") -> None:
        while isinstance(event := self.next(), h11.Data):
            to.send(event)
        to.send(h11.EndOfMessage())


class Proxy:
    def __init__(self, relay: Relay, gate: Gate, environment: Mapping[str, str]) -> None:
        """The `environment` is the user's, and may name a proxy of their own."""
        self._relay, self._gate, self._environment = relay, gate, environment

    def serve(self, server: socket.socket) -> None:
        words = "Orca's sandbox has too many connections open."
        self._relay.serve(server, self._attend, busy=_refusal(Refused(503, words)))

    def _attend(self, line: socket.socket) -> None:
        client = _Peer(line, h11.SERVER)
        try:
            line.settimeout(HEAD_PATIENCE)
            if isinstance(request := client.next(), h11.Request):
                line.settimeout(SILENCE)
                self._carry(client, request)
        except h11.ProtocolError as error:
            _refuse(client, Refused(error.error_status_hint, "Orca's proxy cannot read that."))
        except Refused as refused:
            _refuse(client, refused)

    def _carry(self, client: _Peer, request: h11.Request) -> None:
        wanted, path = _target(request)
        with self._gate.admitting(client.line, wanted) as passage:
            try:
                upstream = upstream_for(wanted, bool(path), self._environment)
                line = _connect(upstream, wanted, passage.addresses)
            except (OSError, ValueError) as error:
                raise _unreachable(wanted, error) from None
            passage.sockets.append(line)
            with self._relay.holding(line):
                server = _Peer(line, h11.CLIENT)
                try:
                    if path:
                        _exchange(client, server, _forwarded(request, wanted, path, upstream))
                        return
                    early = _open_tunnel(server, wanted, upstream) if upstream else b""
                except (OSError, h11.ProtocolError) as error:
                    raise _unreachable(wanted, error) from None
                client.send(h11.Response(status_code=200, headers=[], reason="OK"))
                client.line.sendall(early)
                line.sendall(client.http.trailing_data[0])
                for each in (client.line, line):
                    each.settimeout(None)
                self._relay.join(client.line, line)


def _target(request: h11.Request) -> tuple[Domain, str]:
    """A tunnel has no path."""
    with suppress(ValueError):
        target = request.target.decode("ascii")
        if request.method == b"CONNECT":
            return destination(target), ""
        url = urlsplit(target)
        if url.scheme == "http":
            rest = target[len(f"http://{url.netloc}") :]
            path = rest if rest.startswith("/") else f"/{rest}"
            return destination(url.netloc.rpartition("@")[2], 80), path
    raise Refused(400, "Orca's proxy takes CONNECT host:port, or a whole http:// address.")


def _connect(upstream: SplitResult | None, to: Domain, addresses: Sequence[str]) -> socket.socket:
    places = [(each, to.port or 0) for each in addresses]
    failure = OSError("Its name was not found.")
    for place in [(upstream.hostname or "", upstream.port or 80)] if upstream else places:
        try:
            line = socket.create_connection(place, CONNECT_PATIENCE)
        except OSError as error:
            failure = OSError(f"The user's own proxy failed: {error}") if upstream else error
        else:
            line.settimeout(SILENCE)
            return line
    raise failure


def _open_tunnel(server: _Peer, wanted: Domain, upstream: SplitResult) -> bytes:
    """Returns what has already come through it."""
    headers = [(b"Host", str(wanted).encode()), *_credentials(upstream)]
    server.send(h11.Request(method="CONNECT", target=str(wanted), headers=headers))
    server.send(h11.EndOfMessage())
    if (status := server.response().status_code) >= 300:
        raise ConnectionRefusedError(f"The user's own proxy answered {status}.")
    return server.http.trailing_data[0]


def _forwarded(
    request: h11.Request, wanted: Domain, path: str, upstream: SplitResult | None
) -> h11.Request:
    # Its own Host could name another site at the same address.
    host = str(Domain(wanted.host) if wanted.port == 80 else wanted)
    headers = [(b"Host", host.encode()), *_end_to_end(request.headers.raw_items()), CLOSE]
    if upstream:
        if request.method == b"TRACE":  # its answer would show the password
            raise Refused(405, "Orca's proxy does not pass on TRACE.")
        path, headers = f"http://{host}{path}", headers + _credentials(upstream)
    return h11.Request(method=request.method, target=path, headers=headers)


def _exchange(client: _Peer, server: _Peer, request: h11.Request) -> None:
    server.send(request)
    if client.http.they_are_waiting_for_100_continue:
        client.send(h11.InformationalResponse(status_code=100, headers=[]))
    with suppress(BrokenPipeError, ConnectionResetError):  # it may have answered early
        client.pass_body(server)
    response = server.response()
    headers = [*_end_to_end(response.headers.raw_items()), CLOSE]
    client.send(
        h11.Response(status_code=response.status_code, headers=headers, reason=response.reason)
    )
    server.pass_body(client)


def _end_to_end(headers: Iterable[tuple[bytes, bytes]]) -> Headers:
    kept = [(name, value) for name, value in headers if name.lower() not in HOP_BY_HOP]
    # With both, the next server might see the end of the body elsewhere than we do.
    if any(name.lower() == b"transfer-encoding" for name, _value in kept):
        return [(name, value) for name, value in kept if name.lower() != b"content-length"]
    return kept


def _credentials(upstream: SplitResult) -> Headers:
    if not upstream.username:
        return []
    secret = f"{unquote(upstream.username)}:{unquote(upstream.password or '')}"
    return [(b"Proxy-Authorization", b"Basic " + base64.b64encode(secret.encode()))]


def _unreachable(wanted: Domain, error: Exception) -> Refused:
    why = "The exchange was not valid HTTP." if isinstance(error, h11.ProtocolError) else error
    return Refused(502, f"Orca's proxy could not reach {wanted}. {why}")


def _refusal(refused: Refused) -> bytes:
    """The words are its reason too, which is all that most programs show of a failed tunnel."""
    words, http = str(refused).encode("ascii", "replace"), h11.Connection(h11.SERVER)
    headers = [(b"Content-Type", b"text/plain"), (b"Content-Length", b"%d" % (len(words) + 1))]
    head = h11.Response(status_code=refused.status, headers=[*headers, CLOSE], reason=words)
    return http.send(head) + http.send(h11.Data(words + b"\n"))


def _refuse(client: _Peer, refused: Refused) -> None:
    if client.http.our_state in (h11.IDLE, h11.SEND_RESPONSE):
        client.line.sendall(_refusal(refused))
        client.line.shutdown(socket.SHUT_WR)
        # Closing with something unread would reset the connection, and lose the answer.
        client.line.settimeout(2)
        for _piece in range(64):
            if not client.line.recv(LONGEST_HEAD):
                break
