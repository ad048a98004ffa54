import socket
from pathlib import Path

import pytest
from django.db import IntegrityError

from sessions_app.actions.worktrees import ports
from sessions_app.actions.worktrees.repositories import set_up_later
from sessions_app.models import Worktree
from sessions_app.rules.ports import BLOCK, blocks_below, share_out
from tests.support.product import wait_until


def test_setup_and_agent_get_the_worktrees_port_and_no_other(worker_host, worker, chat):
    worktree = worker_host.worktree
    worktree.repository.setup_command = 'echo "$WORKTREE_PORT ${PORT-none}" > ports'
    set_up_later(worktree)
    wait_until(worktree.jobs.filter(kind="setup", state="done").exists, "the setup")
    agent = chat.warm()

    worktree.refresh_from_db()
    assert Path(worktree.path, "ports").read_text() == f"{worktree.port} none\n"
    assert agent.environment["WORKTREE_PORT"] == str(worktree.port)
    assert "PORT" not in agent.environment


def test_a_block_is_quiet_when_given_and_is_kept_until_no_other_is_left(worker_host, monkeypatch):
    repository, host_id = worker_host.repository, worker_host.repository.host_id
    first, second = (repository.worktrees.create(path=name) for name in ("/first", "/second"))
    with socket.create_server(("127.0.0.1", 0)) as stranger:
        busy, quiet = stranger.getsockname()[1] - BLOCK + 1, ports._free_block(host_id)
        monkeypatch.setattr(ports, "blocks_below", lambda _ephemeral: [busy, quiet])
        assert ports.give_ports(first.id, host_id) == ports.give_ports(first.id, host_id) == quiet
        assert ports.port_variables(second) == {}
        with pytest.raises(IntegrityError):
            Worktree.objects.filter(id=second.id).update(port=quiet, port_host=host_id)

        Worktree.objects.filter(id=first.id).update(state="removed")
        assert ports.port_variables(second) == {"WORKTREE_PORT": str(quiet)}
    assert Worktree.objects.get(id=first.id).port is None


@pytest.mark.parametrize(("ephemeral", "end"), [(49152, 32768), (16000, 16000), (1024, 32768)])
def test_blocks_lie_below_the_ephemeral_ports(ephemeral, end):
    assert end - BLOCK < max(blocks_below(ephemeral)) + BLOCK <= end


def test_a_run_command_keeps_its_port_when_others_come_and_go():
    before = share_out(12000, ["api", "dev", "docs"], {})
    assert before == {"dev": 12000, "api": 12001, "docs": 12002}
    after = share_out(12000, ["admin", "docs", "dev"], before)
    assert after == {"dev": 12000, "admin": 12001, "docs": 12002}
