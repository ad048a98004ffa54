"""Machines on one machine: each has a network namespace, and files that no other can see."""

import ctypes
import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

CLONE_NEWNET = 0x40000000


def why_no_machines() -> str:
    """Links are added only inside a network namespace that was made for the tests."""
    if sys.platform != "linux" or os.geteuid():
        return "Only root on Linux can make namespaces."
    for name, addresses in psutil.net_if_addrs().items():
        is_ours = name == "lo" or name.startswith("orca")
        if not is_ours and any(address.family == socket.AF_INET for address in addresses):
            return "This needs a network namespace of its own, as `make test` gives it."
    return ""


def leave_the_shared_network() -> None:
    """Or tests side by side would take each other's ports, and a changed address would make every
    Chromium drop its requests."""
    if not why_no_machines() and ctypes.CDLL(None).unshare(CLONE_NEWNET) == 0:
        ip("link set lo up")


def ip(command: str, *before: str) -> None:
    subprocess.run([*before, "ip", *command.split()], check=True)


class Network:
    """A star, with this process's namespace in the middle."""

    hub = "10.1.0.1"

    def __init__(self, folder: Path) -> None:
        assert not why_no_machines(), why_no_machines()
        # Where every machine sees its own files, so that equal paths hold different things.
        self.home = folder / "here"
        self._disks = folder / "machines"
        self.home.mkdir()
        self._machines: list[Machine] = []

    def __enter__(self) -> "Network":
        ip(f"address add {self.hub}/32 dev lo")
        return self

    def __exit__(self, *_: object) -> None:
        for machine in self._machines:
            machine.close()
        ip(f"address del {self.hub}/32 dev lo")

    def add(self, name: str) -> "Machine":
        subnet = f"10.1.{len(self._machines) + 1}"
        self._machines.append(Machine(name, subnet, self._disks, self.home))
        return self._machines[-1]


class Machine:
    def __init__(self, name: str, subnet: str, disks: Path, home: Path) -> None:
        self.name, self.address = name, f"{subnet}.2"
        self.disk = disks / name  # its files, as the test sees them
        self.disk.mkdir(parents=True)
        script = 'mount --bind "$0" "$1"; mount -t tmpfs tmpfs "$2"; echo; read -r _'
        self._holder = subprocess.Popen(
            ["unshare", "--net", "--mount", "sh", "-ec", script, self.disk, home, disks],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self._holder.stdout.readline(), f"{name} could not be made."
        self.enter = ("nsenter", f"--target={self._holder.pid}", "--net", "--mount")
        self._link = f"orca{subnet.removeprefix('10.')}"
        ip(f"link add {self._link} up type veth peer name eth0 netns {self._holder.pid}")
        ip(f"address add {subnet}.1/24 dev {self._link}")
        for command in (
            "link set lo up",
            f"address add {self.address}/24 dev eth0",
            "link set eth0 up",
            f"route add default via {subnet}.1",
        ):
            ip(command, *self.enter)

    def close(self) -> None:
        ip(f"link del {self._link}")
        self._holder.communicate()

    def cut(self, *, one_way: bool = False) -> None:
        """Cut one way, it is still heard and gets no answer: so a commit lands unknown to it."""
        self._one_way = one_way
        ip(f"route add blackhole {self.address}" if one_way else f"link set {self._link} down")

    def mend(self) -> None:
        ip(f"route del blackhole {self.address}" if self._one_way else f"link set {self._link} up")

    def on_its_loopback(self, make):
        """Whatever sockets `make` opens are that machine's."""

        def inside():
            with Path(f"/proc/{self._holder.pid}/ns/net").open() as namespace:
                assert ctypes.CDLL(None).setns(namespace.fileno(), CLONE_NEWNET) == 0
            return make()

        with ThreadPoolExecutor(1) as thread:
            return thread.submit(inside).result()
