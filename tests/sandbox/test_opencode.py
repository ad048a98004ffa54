import pytest

from tests.support.model_api.model_script import Text, steps
from tests.support.providers.agents import OPENCODE
from tests.support.repositories import git


@pytest.fixture
def agent():
    return OPENCODE


def test_it_works_unasked(agent_host, agent, model):
    chat = agent_host.new_chat(permission_mode="sandbox")
    model.script = steps(agent.run("touch made"), Text("Done"))
    assert agent_host.finish(chat, "go") == "completed", chat.texts()
    assert (agent_host.folder / "made").exists()
    assert "opencode" not in git(agent_host.folder, "status", "--porcelain")
    assert agent_host.finish(agent_host.new_chat(permission_mode="full"), "go") == "completed"
