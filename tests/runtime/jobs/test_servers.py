"""Servers that nobody told Orca of."""

import shlex
import socket
from dataclasses import replace

import psutil
import pytest

from orca_web.platform.data_folder import DataFolder
from sessions_app import job_kinds
from sessions_app.actions import terminals
from sessions_app.actions.job_queue import add_job
from sessions_app.processes.command_logs import LARGEST, CommandLogs
from sessions_app.queries.servers import Way, look, preview_ways
from sessions_app.rules.services import name_of
from sessions_app.runtime.provider.run import SPARED_FOR
from tests.runtime.worker.test_idle import is_kept
from tests.support.product import wait_until
from tests.support.providers.puppet import is_alive
from tests.workbench.listening import listening


def loopbacks():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        return ["127.0.0.1"]
    return ["127.0.0.1", "::1"]


def stop(worktree, pid):
    host, wish = worktree.repository.host, {"worktree": str(worktree.id), "pid": pid}
    job = add_job(kind=job_kinds.STOP_SERVER, host=host, key="stop", arguments=wish)
    wait_until(lambda: not host.jobs.filter(id=job.id).exists(), "the server to be stopped")


def test_a_terminals_server_is_its_worktrees_until_it_is_stopped(worker_host, worker):
    worktree, config, address = worker_host.worktree, worker_host.config, loopbacks()[-1]
    other = worker_host.repository.worktrees.create(path="/other")
    opened = terminals.once_open(terminals.open_terminal(worker_host.requester, worktree.id))
    worktree.refresh_from_db()
    session, tmux = worktree.terminals.get().session, worker.context.tmux

    def run(command):
        tmux._run("send-keys", "-t", f"={session}:", command, "Enter")

    def servers():
        return look(worktree, config, with_logs=False).servers

    try:
        # It has no environment to be known by, and a watcher that would start it again.
        watcher = f"while :; do env -i {listening('0', address)}; done"
        run(f"sh -c {shlex.quote(watcher)}")
        [server] = wait_until(servers, "the server to listen")
        [port], head = server.ports, psutil.Process(server.pid).parent()
        assert (server.terminal, head.cmdline()[-1]) == (opened["id"], watcher)
        for _afresh_and_from_memory in range(2):
            assert preview_ways(worktree, port, config) == [Way(address)]
        assert preview_ways(other, port, config) == []
        assert preview_ways(other, worktree.port, config) == []

        stop(worktree, server.pid)
        assert (is_alive(head), servers()) == (False, [])
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        with socket.create_server((address, port), family=family):
            assert preview_ways(worktree, port, config) == []

        run('echo "[$WORKTREE_PORT ${PORT-none}]"')
        wait_until(lambda: f"[{worktree.port} none]" in tmux.text_of(session), "the shell to go on")
    finally:
        tmux.close(session, 0)


def test_a_server_stops_alone_even_if_another_is_its_child(worker_host, worker, chat):
    parent = chat.warm().spawn(new_session=True, script=f"{listening()} & exec {listening()}")
    worktree, config = chat.row.worktree, worker_host.config

    def pids():
        return {server.pid for server in look(worktree, config, with_logs=False).servers}

    [child] = wait_until(lambda: len(found := pids()) == 2 and found, "both") - {parent.pid}
    stop(worktree, parent.pid)
    assert pids() == {child}


def test_an_idle_agent_is_kept_for_as_long_as_it_has_a_server(worker, chat, clock):
    agent = chat.warm()
    server = agent.spawn(new_session=True, script=f"exec {listening()}")
    wait_until(server.net_connections, "the server")
    wait_until(lambda: server.net_connections()[0].status == psutil.CONN_LISTEN, "it to listen")
    clock.advance(3600)
    wait_until(lambda: worker._runs()[0].spared_until > 0, "the agent to be spared")
    assert is_kept(chat, agent)
    server.kill()
    wait_until(lambda: not is_alive(server), "the server to end")
    clock.advance(SPARED_FOR)
    chat.wait_until_at_rest()


def test_no_port_of_orcas_own_is_a_worktrees(worker_host):
    worktree, config = worker_host.worktree, worker_host.config
    worktree.port = 12000
    config.data.address.write_text("http://127.0.0.1:12001\n")
    config = replace(config, public_url="http://localhost:12002")
    ports = range(11999, 12021)
    reached = [port for port in ports if preview_ways(worktree, port, config)]
    assert reached == [12000, *range(12003, 12020)]


@pytest.mark.parametrize(
    ("command", "name"),
    [
        (["node", "/shop/node_modules/.bin/vite", "--host"], "vite"),
        (["/usr/bin/python3.12", "-m", "http.server"], "http.server"),
        (["python3", "-c", "import os; serve()"], "python3"),
        (["next-server (v15.1.0)"], "next-server"),
        ([], "server"),
    ],
)
def test_a_server_is_named_after_what_it_runs(command, name):
    assert name_of(command) == name


def test_a_commands_log_keeps_only_its_end(tmp_path):
    logs = CommandLogs(DataFolder(tmp_path), "MARK")
    (tmp_path / "run").mkdir(exist_ok=True)
    for number in range(100):
        logs.add("../call", f"{number}\n".rjust(10_000))
    [file] = tmp_path.glob("run/*.output")
    assert file.stat().st_size <= LARGEST
    assert file.read_text().split()[-2:] == ["98", "99"]
