import logging
from contextlib import ExitStack

import pytest

from sessions_app.providers.claude import CLAUDE
from sessions_app.providers.contract import Launch
from sessions_app.providers.events import Ready
from tests.providers.harness import RunningAgent
from tests.support.model_api.scripted_model import ScriptedModel
from tests.support.providers.agents import CLAUDE_PROGRAM, claude_environment


@pytest.fixture
def model():
    with ScriptedModel() as model:
        yield model


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path.resolve() / "worktree"
    folder.mkdir()
    return folder


@pytest.fixture
def environment(tmp_path, model):
    return claude_environment(tmp_path / "home", model.url)


@pytest.fixture
def start_claude(folder, environment, caplog):
    caplog.set_level(logging.INFO, "sessions_app.providers")
    with ExitStack() as running:

        def start(mode="ask", resume="", environment=environment, **more):
            launch = Launch(CLAUDE_PROGRAM, folder, environment, mode, resume, **more)
            agent = RunningAgent(CLAUDE.adapter(launch), launch)
            running.callback(agent.close)
            return agent

        yield start
    skipped = [record.getMessage() for record in caplog.get_records("call")]
    assert not skipped, "the adapter should know every frame that the pinned program sends"


@pytest.fixture
def claude(start_claude):
    agent = start_claude()
    agent.next(Ready)
    return agent
