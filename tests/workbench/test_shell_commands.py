"""`!command`, in a real tmux, with a puppet for the agent."""

from datetime import timedelta
from pathlib import Path
from uuid import UUID

import pytest
from django.utils import timezone

from sessions_app.access import Access
from sessions_app.actions import agents, terminals
from sessions_app.actions.chats import shell_commands
from sessions_app.actions.deleting.operations import delete_chat
from sessions_app.actions.ledger import Requester
from sessions_app.models import Item, Terminal
from sessions_app.processes.process_tree import find_tree
from sessions_app.processes.tmux import terminal_mark
from sessions_app.queries import search
from sessions_app.queries.shell_commands import find_command, serialize_command
from sessions_app.rules.shell_commands import LONGEST_COMMAND, LONGEST_OUTPUT
from sessions_app.web.chat import export, transcript
from tests.support.product import wait_until


@pytest.fixture
def chat(worker_host):
    return worker_host.new_chat()


@pytest.fixture
def run(worker_host, chat):
    def run_(text, op_id=None):
        asker = Requester(worker_host.requester.user, op_id)
        return UUID(shell_commands.run_command(asker, chat.id, text)["id"])

    return run_


def shown(command):
    return serialize_command(find_command(command))


def ended(command):
    wait_until(lambda: shown(command)["state"] != "open", "the command to end")
    return shown(command)


def printed(command, text):
    wait_until(lambda: text in shown(command)["output"], f"the command to print {text}")


def test_a_command_runs_once_starts_no_turn_and_is_found_and_exported(worker_host, chat, run):
    worker_host.start_worker()
    text = "echo ran >> runs; printf '\\033[31m%s\\033[0m <b>\\n' crimson; pwd >&2; exit 3"
    command = run(text, "once")
    assert run(text, "once") == command
    done, folder = ended(command), worker_host.worktree.path
    assert run(text, "once") == command
    assert (done["state"], done["exit_status"]) == ("failed", 3)
    assert done["output"] == f"crimson <b>\n{folder}"
    assert Path(folder, "runs").read_text() == "ran\n"
    assert (chat.messages, chat.starts, chat.shown["status"]) == ([], 0, "idle")
    assert not Terminal.objects.exists()
    assert "crimson &lt;b&gt;" in transcript.page(chat.row).blocks[1]
    assert f"crimson <b>\n{folder}\n```\n\n*(exit 3)*" in export.as_markdown(chat.row)
    wait_until(lambda: search.search(Access(staff=True), "project", 5), "a hit in the output")


def test_output_is_clipped_to_its_end_and_holds_no_secret(worker_host, chat, run):
    changes = agents.Changes(environment={"WORK_KEY": "of-a-profile"})
    agents.change_agent(worker_host.requester, "codex", changes)
    environment = {**worker_host.config.user_environment, "MY_TOKEN": "inherited-value"}
    worker_host.start_worker(user_environment=environment)
    text = "seq 1000000000 1000020000; echo $MY_TOKEN of-a-$(echo profile) $GIT_PAGER #"
    done = ended(run(text.ljust(LONGEST_COMMAND, "é")))
    assert done["output"].endswith("1000020000\n[hidden] [hidden] cat")
    assert LONGEST_OUTPUT - 12 < len(done["output"]) <= LONGEST_OUTPUT
    assert "only its end" in transcript.page(chat.row).blocks[1]
    whole = chat.items()[0].full_texts.get().text
    assert len(whole) > LONGEST_OUTPUT
    assert whole.endswith(done["output"])
    ended(run("yes | head -n 9000"))
    assert "only its end" in transcript.page(chat.row).blocks[2]


def test_a_running_command_outlives_the_turn_and_the_worker(worker_host, chat, run, puppets):
    worker = worker_host.start_worker_process()
    wait_until(lambda: worker_host.repository.host.workers.serving().exists(), "the worker")
    command = run("echo begun | tee -a runs; until [ -e go ]; do sleep .05; done; echo $((6*7))")
    printed(command, "begun")
    Item.objects.update(created_at=timezone.now() - timedelta(minutes=1))
    chat.begin_turn("meanwhile").end_turn()
    chat.wait_for_turns("completed")
    assert (puppets.received, shown(command)["state"]) == (["meanwhile"], "open")

    worker.kill()
    worker.wait()
    Path(worker_host.worktree.path, "go").touch()
    worker_host.start_worker()
    assert ended(command)["output"] == "begun\n42"
    assert Path(worker_host.worktree.path, "runs").read_text() == "begun\n"
    chat.begin_turn("after")
    assert "\nbegun\n42\n```\nExit status: 0." in puppets.received[-1]


def test_a_command_ends_by_stop_with_its_tab_and_with_its_chat(worker_host, chat, run):
    worker_host.start_worker()
    commands = stopped, closed, _deleted = [run("echo begun; sleep 600") for _ in range(3)]
    for command in commands:
        printed(command, "begun")
    shell_commands.stop_command(worker_host.requester, stopped)
    terminals.close_terminal(worker_host.requester, closed)
    for done in map(ended, (stopped, closed)):
        assert done["output"].startswith("begun")
        assert done["state"] != "done"
    delete_chat(worker_host.requester, chat.id)
    assert not Terminal.objects.exists()
    marks = [terminal_mark(command.hex) for command in commands]
    wait_until(lambda: not any(map(find_tree, marks)), "their processes to end")


def test_a_command_that_cannot_start_says_why(worker_host, run, monkeypatch):
    monkeypatch.setattr("sessions_app.runtime.jobs.terminals.tmux_trouble", lambda: "No tmux.")
    worker_host.start_worker()
    done = ended(run("true"))
    assert (done["state"], done["error"]) == ("failed", "No tmux.")
