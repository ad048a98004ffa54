import pytest

from tests.support.model_api.model_script import Text, steps
from tests.support.providers.agents import CODEX


@pytest.fixture
def agent():
    return CODEX


def test_codex_works_unasked(agent_host, model):
    chat = agent_host.new_chat(permission_mode="sandbox")
    model.script = steps(CODEX.run("touch made"), Text("Done"))
    assert agent_host.finish(chat, "go") == "completed", chat.texts()
    assert (agent_host.folder / "made").exists()
