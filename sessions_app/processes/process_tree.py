"""Finding and ending everything that a process started, even after that process is gone.

An agent's shell commands leave its process group, and are orphaned when it dies. What they
keep is their environment, so a tree is known by a *mark*: a variable whose name begins with a
given prefix. The name carries the identity, so that marks nest. Where an environment cannot be
read, a process is known by its ancestors or its session; see `offspring`.

Start a tree in a session of its own. In a container, an inherited session may have no number,
and its processes then look like the kernel's threads, which are passed over.
"""

import os
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

import psutil

EXEC_LOOKS = 100
SERVE_MARK = "ORCA_SERVE_"  # how the mark of everything that `serve` starts begins


@dataclass(frozen=True)
class Root:
    """A process that leads its own session. A pid alone may have been given to another."""

    pid: int
    started: float

    @classmethod
    def of(cls, pid: int) -> "Root":
        try:
            return cls(pid, _start_time(psutil.Process(pid)))
        except psutil.NoSuchProcess:
            return cls(pid, 0.0)


def end_tree(mark: str, roots: Iterable[Root] = (), grace: float = 0.0) -> bool:
    """End the tree, with `grace` seconds between SIGTERM and SIGKILL. True if nothing is left."""
    roots = list(roots)
    members = find_tree(mark, roots)
    if grace:
        for process in members:
            with suppress(psutil.Error):
                process.terminate()
        members = _wait(members, grace) | find_tree(mark, roots)
    # A member may fork between being found and being killed, so look again until none is found.
    for _ in range(5):
        if not members:
            break
        for process in members:
            with suppress(psutil.Error):
                process.kill()
        members = _wait(members, 1.0) | find_tree(mark, roots)
    return not members


def end_processes(processes: set[psutil.Process], grace: float) -> None:
    """End a part of a tree, and leave the rest."""
    for end, patience in ((psutil.Process.terminate, grace), (psutil.Process.kill, 1.0)):
        # Parents first, or a script would see its step end, and go on to the next.
        for process in sorted(processes, key=_birth):
            with suppress(psutil.Error):
                end(process)
        processes = _wait(processes, patience)


def find_tree(mark: str, roots: Iterable[Root] = ()) -> set[psutil.Process]:
    """Living processes that bear the mark or are in a root's session, and their descendants."""
    sessions = {root.pid for root in roots if not _pid_was_reused(root)}
    # Each read of /proc gives up the interpreter, and in a busy worker waits to get it back.
    candidates, pending = [], []
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            # The kernel's threads have no session, and there may be hundreds.
            if process.pid not in (0, os.getpid()) and (session := os.getsid(process.pid)):
                candidates.append(process.pid)
                if session in sessions or any(
                    name.startswith(mark) for name in _variables(process)
                ):
                    pending.append(psutil.Process(process.pid))  # the cached one may be a former
    children: dict[int, list[psutil.Process]] = {}
    for pid in candidates if pending else ():
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            children.setdefault(process.ppid(), []).append(process)
    members = set()
    while pending:
        process = pending.pop()
        members.add(process)
        pending += children.pop(process.pid, [])
    return set(filter(_is_alive, members))


def _variables(process: psutil.Process) -> dict[str, str]:
    """In the middle of an exec, Linux shows neither an environment nor a command line."""
    for _ in range(EXEC_LOOKS):
        if variables := process.environ():
            return variables
        if process.cmdline() or not _is_alive(process):
            break
        time.sleep(0.002)
    return process.environ()


def _start_time(process: psutil.Process) -> float:
    # Linux counts from boot; its calendar start times move whenever the clock is set.
    return process.create_time() - (psutil.boot_time() if psutil.LINUX else 0)


def _birth(process: psutil.Process) -> tuple[float, int]:
    with suppress(psutil.Error):
        return process.create_time(), process.pid
    return 0, process.pid


def _pid_was_reused(root: Root) -> bool:
    try:
        return abs(_start_time(psutil.Process(root.pid)) - root.started) > 0.005
    except psutil.NoSuchProcess:
        return False


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def _wait(processes: set[psutil.Process], seconds: float) -> set[psutil.Process]:
    # Not psutil.wait_procs, which would reap our children and take their exit codes.
    deadline = time.monotonic() + seconds
    while (processes := set(filter(_is_alive, processes))) and time.monotonic() < deadline:
        time.sleep(0.01)
    return processes
