"""Services, terminals and servers in a worktree's sandbox, with the real tmux and bubblewrap."""

import asyncio
import socket
from pathlib import Path

import pytest
from django.contrib.auth.models import User
from psutil import process_iter

from sessions_app.actions import services, terminals
from sessions_app.actions.chats import shell_commands
from sessions_app.actions.ledger import Requester
from sessions_app.models import Repository, Terminal, Worktree
from sessions_app.processes.listeners import is_taken
from sessions_app.processes.loopback import Loopback
from sessions_app.processes.process_tree import find_tree
from sessions_app.processes.tmux import terminal_mark
from sessions_app.queries.servers import look, preview_ways
from sessions_app.rules.previews import Reached
from sessions_app.runtime.sandbox.networks import PROXY_PORT
from sessions_app.streams import StreamBroken, open_stream
from tests.runtime.conftest import clock, errors, puppets, worker_host  # noqa: F401
from tests.runtime.jobs.test_servers import stop
from tests.sandbox.serving import greeting, serving
from tests.support.model_api.model_script import Text, ToolUse, steps
from tests.support.product import wait_until
from tests.support.providers.agents import CLAUDE, CODEX


class Bench:
    def __init__(self, host):
        self.host, self.worker = host, host.start_worker()
        self.tmux, self.folder = self.worker.context.tmux, Path(host.worktree.path)
        self.canary = host.folder / "canary"
        self.canary.touch()

    @property
    def worktree(self):
        return Worktree.objects.get(id=self.host.worktree.id)

    @property
    def loopback(self):
        return Loopback.of(self.host.config, self.host.worktree.id)

    def server(self, port="$PORT"):
        return serving(self.folder, self.canary, port)

    def servers(self):
        return look(self.worktree, self.host.config, with_logs=True).servers

    def start(self, command):
        Repository.objects.update(run_commands={"dev": command})
        asked = services.start_service(self.host.requester, self.worktree.id, "dev")
        services.wait_until_started(asked)
        return Terminal.objects.get(kind="service")

    def stop(self):
        asked = services.stop_service(self.host.requester, self.worktree.id, "dev")
        services.wait_until_stopped(asked)

    def operator(self):
        Repository.objects.update(sandbox_required=True)
        return Requester(User.objects.get_or_create(username="operator")[0])

    def shell(self, requester):
        opened = terminals.once_open(terminals.open_terminal(requester, self.worktree.id, True))
        return Terminal.objects.get(id=opened["id"])

    def type(self, terminal, *keys):
        self.tmux._run("send-keys", "-t", f"={terminal.session}:", *keys)

    def shows(self, terminal, text):
        wait_until(lambda: text in self.tmux.text_of(terminal.session), repr(text))


@pytest.fixture
def bench(worker_host):  # noqa: F811
    return Bench(worker_host)


def previewed(worktree, port):
    """What the preview's own stream gets from that port."""

    async def visit():
        wish = {"worktree": str(worktree.id), "port": port}
        async with open_stream(worktree.repository.host_id, "port", **wish) as stream:
            reached = Reached(await stream.receive())
            return (await stream.receive()).decode() if reached is Reached.CONNECTED else reached

    def answer():
        try:
            return asyncio.run(visit())
        except StreamBroken:  # the worker is not listening yet
            return None

    assert worktree.repository  # loaded before there is a loop
    return wait_until(answer, "the preview's answer")


def ended(terminal):
    return wait_until(Terminal.objects.filter(id=terminal.id, state="ended").first, "its end")


def test_a_service_is_confined_reachable_and_restarts_and_outlives_its_worker(bench):
    Worktree.objects.update(sandboxed=True)
    first = bench.start(bench.server())
    port = bench.worktree.port
    assert wait_until(lambda: greeting(port), "the mirror") == "inside"
    assert previewed(bench.worktree, port) == "inside"
    assert [(each.ports, each.terminal) for each in bench.servers()] == [([port], str(first.id))]

    bench.stop()
    again = bench.start(bench.server())
    assert (again.error, again.confined) == ("", True)
    assert wait_until(lambda: greeting(port), "the mirror") == "inside"

    bench.host.start_worker()
    bench.worker.stop()
    assert wait_until(lambda: greeting(port), "the other worker's mirror") == "inside"
    bench.loopback.connect(PROXY_PORT).close()  # which is the other's too
    bench.stop()
    wait_until(lambda: not is_taken(port), "the mirror to go")
    assert not find_tree(terminal_mark(again.session))


def test_a_stopped_service_has_time_to_clean_up_though_its_script_has_ended(bench):
    Worktree.objects.update(sandboxed=True)
    gone = "while kill -0 $1 2>/dev/null; do sleep 0.02; done"
    step = (
        f"trap '{gone}; sleep 0.2; touch clean; exit' TERM; echo up; while :; do sleep 0.02; done"
    )
    (bench.folder / "step").write_text(step)
    bench.shows(bench.start("sh step $$; touch next"), "up")
    bench.stop()
    assert {each.name for each in bench.folder.iterdir()} >= {"clean"}
    assert not (bench.folder / "next").exists()


def test_a_running_service_moves_into_the_sandbox_before_any_turn_can_begin(bench):
    bench.start(bench.server())
    port = bench.worktree.port
    assert wait_until(lambda: greeting(port), "the server") == "outside"
    [outside] = bench.servers()
    bench.worker.stop()
    bench.host.new_chat(permission_mode="sandbox")
    assert services.is_held(bench.worktree)

    bench.host.start_worker()
    wait_until(lambda: not services.is_held(bench.worktree), "the hold to end")
    assert outside.pid not in [each.pid for each in bench.servers()]
    assert wait_until(lambda: greeting(port), "the new server") == "inside"


def test_the_sandbox_reaches_a_server_in_the_users_own_terminal_on_its_block_alone(bench):
    Worktree.objects.update(sandboxed=True)
    bench.shows(bench.start("echo up; sleep 600"), "up")  # which keeps the network alive
    shell, port = bench.shell(bench.host.requester), bench.worktree.port
    assert not shell.confined
    bench.type(shell, f"{bench.server('0')} & {bench.server(str(port))}", "Enter")
    found = wait_until(lambda: len(both := bench.servers()) == 2 and both, "both")
    [other] = [each.ports[0] for each in found if each.ports != [port]]

    def from_inside(port):
        try:
            with bench.loopback.connect(port) as line:
                return line.recv(100)
        except ConnectionError:
            return b""

    assert wait_until(lambda: from_inside(port), "the mirror") == b"outside"
    assert not from_inside(other)
    bench.stop()
    assert "runs in a terminal here" in bench.start(bench.server()).error

    bench.type(shell, "C-c")
    wait_until(lambda: len(bench.servers()) == 1, "the server to end")
    assert not bench.start(bench.server()).error
    assert wait_until(lambda: greeting(port), "the mirror") == "inside"


def test_the_preview_is_not_led_to_this_machine_by_a_port_or_a_bridge_of_the_same_number(bench):
    Worktree.objects.update(sandboxed=True)
    with socket.create_server(("127.0.0.1", 0)) as ours:
        port = ours.getsockname()[1]
        bench.shows(bench.start(bench.server(str(port))), "Listening")
        for _afresh_and_from_memory in range(2):
            assert previewed(bench.worktree, port) == "inside"
        bench.stop()

        Repository.objects.update(allowed_domains=[f"localhost:{port}"])
        sharing = bench.server(str(port))
        script = bench.folder / "serve.py"
        script.write_text(script.read_text().replace("[2]))) as", "[2])), reuse_port=True) as"))
        bench.shows(bench.start(sharing), "Listening")
        assert (bench.servers(), previewed(bench.worktree, port)) == ([], Reached.NOT_ITS_PORT)


def test_an_operators_shell_is_confined_and_works_as_a_shell_does(bench):
    staffs = bench.shell(bench.host.requester)
    shell = bench.shell(bench.operator())
    assert (staffs.confined, shell.confined) == (False, True)

    def run(line, shown):
        bench.type(shell, line, "C-j")  # which is a line's end in every mode of the terminal
        bench.shows(shell, shown)

    def sleeps():
        found = find_tree(terminal_mark(shell.session))
        return any(each.info["name"] == "sleep" for each in process_iter(["name"]) if each in found)

    run(f'[ -e {bench.canary} ]; echo "[$? $PWD]"', f"[1 {bench.folder}]")
    run("sh -c 'echo a$((1+1)); read x; echo b$x; exec sleep 600'", "a2")
    bench.type(shell, "C-z")
    bench.shows(shell, "Stopped")
    bench.type(shell, "fg", "C-j")
    run("7", "b7")
    wait_until(sleeps, "its last step")
    bench.type(shell, "C-c")
    wait_until(lambda: not sleeps(), "it to end")
    bench.tmux._run("resize-window", "-t", f"={shell.session}:", "-x", "91", "-y", "17")
    run('echo "[$?]"; until [ "$(stty size)" = "17 91" ]; do :; done; echo c$((1+2))', "c3")
    bench.shows(shell, "[130]")
    bench.type(shell, "exit", "Enter")
    wait_until(lambda: not find_tree(terminal_mark(shell.session)), "it to close")


def test_an_operators_command_is_confined_and_decides_itself_what_ctrl_c_does(bench):
    chat = bench.host.new_chat(permission_mode="sandbox")
    text = f"trap 'exit 7' INT; [ -e {bench.canary} ] || echo hidden; while :; do sleep 0.02; done"
    shell_commands.run_command(bench.operator(), chat.id, text)
    terminal = wait_until(Terminal.objects.filter(state="running").first, "its start")
    bench.shows(terminal, "hidden")
    bench.type(terminal, "C-c")
    wait_until(lambda: chat.items("command")[0].state != "open", "its end")
    assert chat.items("command")[0].data["exit_code"] == 7


def test_a_log_is_the_sandboxs_own_file_and_not_the_one_at_that_path_outside(bench):
    shell, log = bench.shell(bench.operator()), bench.host.folder / "server.log"
    log.write_text("A secret")
    bench.type(shell, f"{bench.server('0')} > {log} &", "Enter")
    [server] = wait_until(lambda: [each for each in bench.servers() if each.log], "its log")
    assert (server.log, log.read_text()) == ("Listening\n", "A secret")


@pytest.mark.parametrize("agent", [CLAUDE, CODEX], ids=["claude", "codex"])
def test_an_agents_server_is_found_previewed_and_stopped_alone(agent_host, agent, model):
    chat, host = agent_host.new_chat(permission_mode="sandbox"), agent_host.worker_host
    server = serving(agent_host.folder, host.config.data.path, "0")
    left_running = ToolUse("exec_command", {"cmd": f"{server} > /tmp/log", "yield_time_ms": 250})
    detached = agent.run(f"nohup {server} > /tmp/log 2>&1 &")
    model.script = steps(left_running if agent is CODEX else detached, Text("Serving"))
    assert agent_host.finish(chat, "serve") == "completed"
    worktree = chat.row.worktree

    def servers():
        return look(worktree, host.config, with_logs=True).servers

    wait_until(lambda: any(each.log for each in servers()), "its log")
    [found] = servers()
    assert (found.chat, found.name, found.log) == (str(chat.id), "serve.py", "Listening\n")
    assert previewed(worktree, found.ports[0]) == "inside"
    [run] = host._runtimes[0]._runs()
    assert asyncio.run(run._has_a_server())

    stop(worktree, found.pid)
    assert (servers(), preview_ways(worktree, found.ports[0], host.config)) == ([], [])
    assert not asyncio.run(run._has_a_server())
    agent_host.assert_goes_on(chat)
    assert chat.starts == 1
