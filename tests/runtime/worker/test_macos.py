"""What macOS does differently, brought about here."""

import asyncio
import os
import signal
import socket
import subprocess
import sys
from uuid import uuid4

import psutil
import pytest

from sessions_app.processes import offspring
from sessions_app.processes.launcher import Command
from sessions_app.processes.offspring import OFFSPRING
from sessions_app.processes.process_tree import Root
from sessions_app.processes.provider_process import ProviderProcess
from sessions_app.processes.reaper import Reaper
from sessions_app.rules.lease import Claim
from sessions_app.runtime.tool_server import ToolServer
from tests.support.product import wait_until

# An agent whose shell leads a session of its own, with no environment to be read, and leaves a
# command behind when it is told to go.
AGENT = """
import os, subprocess, sys
shell = "sleep 600 & echo $$ $! > pids.new; mv pids.new pids; read _ < go"
subprocess.Popen(["/bin/sh", "-c", shell], env={}, start_new_session=True, stdout=-3, stderr=-3)
sys.stdin.read()
"""


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture
def mark(monkeypatch):
    monkeypatch.setattr(offspring, "LOOK_EVERY", 0.02)
    return f"MARK_{uuid4().hex}"


@pytest.fixture
def stranger():
    with subprocess.Popen(["/bin/cat"], stdin=subprocess.PIPE, env={}, start_new_session=True) as p:
        yield
        assert p.poll() is None


def orphaned_command(folder, mark):
    """Waits until the shell has been seen, and then has it exit."""
    wait_until((folder / "pids").exists, "the command to start")
    shell, command = (psutil.Process(int(pid)) for pid in (folder / "pids").read_text().split())
    wait_until(lambda: shell.pid in [root.pid for root in OFFSPRING.roots(mark)], "a look at it")
    (folder / "go").write_text("\n")
    wait_until(lambda: is_gone(shell), "the shell to exit")
    return command


@pytest.mark.parametrize("hidden_as", ["refused", "empty"])
def test_a_killed_agents_commands_end_though_no_environment_can_be_read(
    tmp_path, monkeypatch, mark, stranger, hidden_as
):
    def environ(process):
        if hidden_as == "refused":
            raise psutil.AccessDenied(process.pid)
        return {}

    async def kill_the_agent():
        arrivals = asyncio.Queue()
        process = ProviderProcess(arrivals.put)
        await process.spawn(Command([sys.executable, "-c", AGENT], tmp_path, {}, mark))
        command = await asyncio.to_thread(orphaned_command, tmp_path, mark)
        os.kill(process.root.pid, signal.SIGKILL)
        await arrivals.get()
        return command

    monkeypatch.setattr(psutil.Process, "environ", environ)
    os.mkfifo(tmp_path / "go")
    assert is_gone(asyncio.run(kill_the_agent()))
    wait_until(lambda: not OFFSPRING.roots(mark), "its sessions to be forgotten")


@pytest.mark.parametrize("parent_dies", [False, True])
def test_the_reaper_ends_them_too(tmp_path, mark, stranger, parent_dies):
    os.mkfifo(tmp_path / "go")
    reaper = Reaper(mark, grace=0)
    how = {"cwd": tmp_path, "env": {}, "stdin": subprocess.PIPE, "start_new_session": True}
    with subprocess.Popen([sys.executable, "-c", AGENT], **how) as agent:
        OFFSPRING.follow(f"{mark}_chat", Root.of(agent.pid))
        command = orphaned_command(tmp_path, mark)
        if parent_dies:
            reaper._tell()
            reaper._process.communicate()  # all that it knows of a death is the end of its pipe
        else:
            reaper.close()
        assert (agent.wait(), is_gone(command)) == (-signal.SIGKILL, True)
    if parent_dies:
        reaper.close()


def test_the_tool_server_looks_up_no_name(monkeypatch):
    lookups = []
    for name in ("getfqdn", "gethostbyaddr", "gethostbyname", "getaddrinfo", "getnameinfo"):
        monkeypatch.setattr(socket, name, lambda *asked, **_: lookups.append(asked))
    tools = ToolServer()
    access = tools.admit(Claim(uuid4(), 1))
    tools.close()
    assert (access.url.startswith("http://127.0.0.1:"), lookups) == (True, [])
