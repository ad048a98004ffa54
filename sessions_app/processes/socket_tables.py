"""What listens in a network namespace, from Linux's tables. psutil reads only our own."""

import socket
import struct
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from sessions_app.processes.listeners import LOOPBACK

LISTENING = "0A"

Ports = dict[int, tuple[str, ...]]  # with the loopback addresses that may lead to each


class Listener(NamedTuple):
    inode: int
    port: int
    address: str


def listeners_beside(pid: int) -> set[Listener]:
    """Those that loopback leads to, in that process's namespace. It takes milliseconds."""
    found = set()
    for table, family in (("tcp", socket.AF_INET), ("tcp6", socket.AF_INET6)):
        with suppress(OSError), Path(f"/proc/{pid}/net/{table}").open() as lines:
            next(lines)
            for fields in map(str.split, lines):
                if fields[3] != LISTENING:  # the listeners come first
                    break
                words, port = fields[1].split(":")
                numbers = struct.unpack(f">{len(words) // 8}I", bytes.fromhex(words))
                address = socket.inet_ntop(family, struct.pack(f"={len(numbers)}I", *numbers))
                if address in LOOPBACK:
                    found.add(Listener(int(fields[9]), int(port, 16), address))
    return found


def count_beside(pid: int) -> list[str]:
    """Of that namespace's TCP sockets. It is quick, and tells when the tables are worth a look."""
    counts = []
    for name in ("sockstat", "sockstat6"):
        with suppress(OSError):
            lines = Path(f"/proc/{pid}/net/{name}").read_text().splitlines()
            counts += [line.split()[2] for line in lines if line.startswith("TCP")]
    return counts


def sockets_of(pid: int) -> set[int]:
    """Their inodes."""
    inodes = set()
    with suppress(OSError):
        for link in Path(f"/proc/{pid}/fd").iterdir():
            with suppress(OSError):
                kind, _, number = str(link.readlink()).partition(":[")
                if kind == "socket":
                    inodes.add(int(number[:-1]))
    return inodes


def as_ports(listeners: Iterable[Listener]) -> Ports:
    ports: Ports = {}
    for each in sorted(listeners, key=lambda each: each.address):
        ports[each.port] = tuple(dict.fromkeys(ports.get(each.port, ()) + LOOPBACK[each.address]))
    return ports
