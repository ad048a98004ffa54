"""Servers that an agent leaves running."""

from sessions_app.processes.listeners import answers
from sessions_app.queries.servers import Way, look, preview_ways
from tests.runtime.jobs.test_servers import stop
from tests.support.model_api.model_script import Text, ToolUse, steps
from tests.support.product import wait_until
from tests.workbench.listening import listening

OURS = listening("$WORKTREE_PORT")
# Each agent's own way. OpenCode has only the shell's.
IN_BACKGROUND = {
    "claude": ToolUse("Bash", {"command": f"{OURS} & {listening()}", "run_in_background": True}),
    "codex": ToolUse("exec_command", {"cmd": f"{OURS} & {listening()}", "yield_time_ms": 250}),
}


def test_its_servers_are_found_but_not_its_own_ports_and_one_stops_alone(agent_host, agent, model):
    chat = agent_host.new_chat(permission_mode="full" if agent.name == "codex" else "ask")
    detached = agent.run(f"nohup {OURS} > log 2>&1 & nohup {listening()} > other 2>&1 &")
    model.script = steps(IN_BACKGROUND.get(agent.name, detached), Text("Serving"))
    chat.send("serve")
    if agent.name != "codex":
        agent_host.answer(chat, "allow")
    assert agent_host.finish(chat) == "completed"
    worktree, config = chat.row.worktree, agent_host.worker_host.config

    def servers():
        return look(worktree, config, with_logs=True).servers

    wait_until(lambda: len(servers()) > 1, "both to listen")
    first, second = servers()
    assert (first.ports, first.chat, first.name) == ([worktree.port], str(chat.id), "listening.py")
    assert preview_ways(worktree, second.ports[0], config) == [Way("127.0.0.1")]
    # Codex passes on nothing of what a command prints in its first moments.
    wait_until(lambda: answers(worktree.port) and "A visit" in servers()[0].log, "its log")

    stop(worktree, first.pid)
    assert [server.pid for server in servers()] == [second.pid]
    assert chat.shown["pid"]
    chat.archive()
    chat.wait_until_at_rest()
    assert not list(config.data.path.glob("run/*.output"))
