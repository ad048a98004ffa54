from datetime import timedelta

import psutil
import pytest
from django.utils import timezone

from sessions_app.actions import agents
from sessions_app.actions.sign_in import begin_sign_in
from sessions_app.models import Terminal
from sessions_app.processes.process_tree import find_tree
from sessions_app.processes.tmux import Tmux, terminal_mark
from sessions_app.rules.terminals import SIGN_IN_MINUTES
from tests.support.product import wait_until

FIRST_STEP = {
    "claude": "Paste code here",
    "codex": "/oauth/authorize",
    "opencode": "Select provider",
}


def test_its_own_sign_in_runs_once_with_its_profile_until_its_time_is_up(agent_host, agent):
    has_network = any(net.isup for name, net in psutil.net_if_stats().items() if name != "lo")
    if agent.name not in FIRST_STEP or has_network:
        pytest.skip("It needs a network of its own, since Codex takes over a fixed port.")
    host = agent_host.worker_host
    profile = agent.profile(host.folder / "other-home", agent_host.model.url, signed_in=False)
    profile["environment"]["BROWSER"] = "true"
    agents.change_agent(host.requester, agent.name, agents.Changes(**profile))
    begun = [begin_sign_in(host.requester, agent.name, host.repository.host_id) for _ in range(2)]
    terminal = Terminal.objects.get()
    assert {each["id"] for each in begun} == {str(terminal.id)}

    tmux, mark = Tmux(host.config.data.tmux_socket, {}), terminal_mark(terminal.session)
    wait_until(lambda: FIRST_STEP[agent.name] in tmux.text_of(terminal.session), "its first step")
    pane = psutil.Process(tmux.panes()[terminal.session].pid)
    assert pane.environ()["HOME"] == profile["environment"]["HOME"]
    Terminal.objects.update(created_at=timezone.now() - timedelta(minutes=SIGN_IN_MINUTES))
    wait_until(lambda: not (Terminal.objects.exists() or find_tree(mark)), "it to be ended")
