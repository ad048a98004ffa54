"""What one worktree's sandbox may use up, and what it leaves behind."""

import os
import pwd
import time

import psutil
import pytest

from sessions_app.processes.system_files import account_files, private_settings
from sessions_app.processes.usage import size_of
from sessions_app.runtime.sandbox.folders import SandboxFolder
from tests.support.model_api.model_script import Text, steps
from tests.support.product import wait_until
from tests.support.providers.agents import CLAUDE
from tests.support.repositories import git

pytestmark = pytest.mark.parametrize("agent", [CLAUDE], ids=["claude"])
MB = 2**20


@pytest.fixture
def host_settings():
    return {
        "sandbox_memory_bytes": 700 * MB,
        "sandbox_disk_bytes": 30 * MB,
        "sandbox_processes": 150,
    }


def told(chat, words):
    return wait_until(lambda: [text for text in chat.texts("status") if words in text], words)


def test_each_limit_ends_what_overdrew_it_and_the_chat_goes_on(agent_host, agent, model, caplog):
    chat = agent_host.new_chat(permission_mode="sandbox")
    hog = "/usr/bin/python3 -c \"import time; held = b'x' * 800 * 2**20; time.sleep(600)\""
    model.script = steps(agent.run(hog), Text("Done"))
    assert agent_host.finish(chat, "use memory") == "completed"
    assert "python3" in told(chat, "ORCA_SANDBOX_MEMORY_MB")[0]

    # It goes on writing, since another test may free as much of the disk meanwhile.
    writing = "while :; do head -c 10M /dev/zero >> /tmp/big; sleep 0.1; done"
    model.script = steps(agent.run(writing), Text("Done"))
    assert agent_host.finish(chat, "use the disk") != "completed"
    told(chat, "ORCA_SANDBOX_DISK_MB")

    many = "for n in $(seq 200); do sleep 600 & done; wait"
    if os.geteuid():  # the kernel refuses them, where root's are ended by Orca
        model.script = steps(agent.run("grep 'Max processes' /proc/self/limits"), Text("Done"))
        assert agent_host.finish(chat, "count") == "completed"
        assert " 150 " in chat.items("tool")[-1].data["output"]
    else:
        model.script = steps(agent.run(many), Text("Done"))
        assert agent_host.finish(chat, "start many") != "completed"
        told(chat, "ORCA_SANDBOX_PROCESSES")
    agent_host.assert_goes_on(chat)
    assert all("ORCA_SANDBOX_" in message for message in caplog.messages)
    caplog.clear()


def test_a_guard_that_was_replaced_is_put_back_and_nothing_stays(agent_host, agent, model):
    folder = agent_host.folder
    before, status = sorted(folder.iterdir()), git(folder, "status", "--porcelain")
    chat = agent_host.new_chat(permission_mode="sandbox")
    agent_host.assert_goes_on(chat)
    assert git(folder, "status", "--porcelain") == status

    (folder / "draft").write_text("{}")
    (folder / ".mcp.json").rmdir()
    (folder / "draft").rename(folder / ".mcp.json")
    model.script = steps(agent.run("echo changed > .mcp.json"), Text("Done"))
    assert agent_host.finish(chat, "change it") == "completed"
    assert (folder / ".mcp.json").read_text() == "{}"
    (folder / ".mcp.json").unlink()

    own = SandboxFolder.of(agent_host.worker_host.config, chat.row.worktree_id)
    provider = psutil.Process(chat.shown["pid"])
    psutil.Process(own.loopback.pid()).kill()
    wait_until(lambda: not provider.is_running(), "the agent that was cut off to end")
    wait_until(lambda: sorted(folder.iterdir()) == before, "the stand-ins to go")
    wait_until(lambda: not own.scratches.exists(), "the temporary folders to go")
    agent_host.assert_goes_on(chat)


def test_only_the_settings_that_others_cannot_read_are_private(tmp_path, agent):
    for name, mode in (("hosts", 0o644), ("orca.env", 0o640), ("ssl/key.pem", 0o600)):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
        (tmp_path / name).chmod(mode)
    (tmp_path / "ssl").chmod(0o755)
    assert sorted(private_settings(tmp_path)) == [tmp_path / "orca.env", tmp_path / "ssl/key.pem"]


@pytest.mark.parametrize("mode", [0o300, 0o600])
def test_what_is_written_in_a_closed_folder_counts(tmp_path, agent, mode):
    (closed := tmp_path / "closed").mkdir()
    (closed / "big").write_bytes(os.urandom(MB))
    closed.chmod(mode)
    sizes = size_of(tmp_path), size_of(tmp_path, time.time() + 60)
    closed.chmod(0o700)
    assert [size // MB for size in sizes] == [1, 0]


def test_a_user_whom_only_a_directory_service_knows_has_a_name(tmp_path, agent, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 765432)
    monkeypatch.setattr(os, "getegid", lambda: 0)
    monkeypatch.setattr(pwd, "getpwuid", lambda _: pwd.struct_passwd(["ada", *[""] * 6]))
    [passwd] = account_files(tmp_path, tmp_path)
    assert passwd.source.read_text().startswith(f"ada:x:765432:0::{tmp_path}:/bin/sh\n")
