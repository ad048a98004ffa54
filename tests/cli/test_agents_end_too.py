"""However `serve` ends, a real agent in mid-command ends with it."""

import signal

import pytest

from tests.support.model_api.model_script import Text, ToolUse, steps
from tests.support.model_api.scripted_model import ScriptedModel
from tests.support.product import Product, wait_until
from tests.support.providers.agents import CLAUDE_PROGRAM, claude_environment

# The first sleep is an orphan from its start, and so is nobody's descendant.
COMMAND = "(nohup sleep 600 >/dev/null 2>&1 &); touch begun; sleep 100"


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL], ids=lambda s: s.name)
def test_an_agent_and_its_commands_do_not_outlive_serve(tmp_path, how):
    project = tmp_path / "project"
    project.mkdir()
    with ScriptedModel(steps(ToolUse("Bash", {"command": COMMAND}), Text("Done."))) as model:
        environment = claude_environment(tmp_path / "home", model.url)
        with Product(tmp_path, environment | {"ORCA_CLAUDE_PATH": str(CLAUDE_PROGRAM)}) as product:
            api = product.api
            [worktree] = api.post("/repos", json={"path": str(project)}).json()["worktrees"]
            chat = api.post("/chats", json={"worktree": worktree["id"], "agent": "claude"}).json()
            api.post(f"/chats/{chat['id']}/messages", json={"text": "Wait."}).raise_for_status()
            requests = f"/chats/{chat['id']}/requests"
            [asked] = wait_until(lambda: api.get(requests).json()["requests"], "the request")
            api.post(f"/requests/{asked['id']}/answer", json={"decision": "allow"})
            wait_until((project / "begun").exists, "the command")

            product.stop(how)
            wait_until(lambda: not product.survivors(), "every process to be gone", seconds=20)
