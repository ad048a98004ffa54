"""Speaking to a sandbox's proxy by hand, with names that only the test resolves."""

import socket
from contextlib import suppress

import pytest

from sessions_app.runtime.sandbox import gate

PATIENCE = 60  # seconds; only a failing test waits this long


@pytest.fixture
def resolved(monkeypatch):
    """The names that were looked up. Those under `.test` are on loopback, and there are no more."""
    names = []

    def resolve(wanted):
        names.append(wanted.host)
        if not wanted.host.endswith((".test", "localhost")):
            raise socket.gaierror
        return ["127.0.0.1"]

    monkeypatch.setattr(gate, "resolve", resolve)
    return names


def say(line: socket.socket, text: str) -> socket.socket:
    line.settimeout(PATIENCE)
    line.sendall(text.encode())
    return line


def get(url: str, *headers: str) -> str:
    return "\r\n".join([f"GET {url} HTTP/1.1", "Host: any", *headers, "", ""])


def connect(authority: str) -> str:
    return f"CONNECT {authority} HTTP/1.1\r\nHost: {authority}\r\n\r\n"


def head(line: socket.socket) -> str:
    heard = b""
    while not heard.endswith(b"\r\n\r\n") and (more := line.recv(1)):
        heard += more
    return heard.decode()


def rest(line: socket.socket) -> str:
    """All that it says until it closes."""
    heard = b""
    with line, suppress(ConnectionResetError):
        while more := line.recv(65536):
            heard += more
    return heard.decode()
