from dataclasses import replace

import pytest
from django.test.signals import template_rendered

from sessions_app.queries import host_calls
from sessions_app.rules.agents import AgentState, AgentStatus
from tests.support.host_calls import answer_host_calls_here
from tests.support.repositories import ISOLATED


@pytest.fixture
def home(transactional_db, tmp_path, monkeypatch, settings):
    """Of a host that reads real folders, and starts no agent."""
    for name, value in ISOLATED.items():
        monkeypatch.setenv(name, value)
    answer_host_calls_here(monkeypatch)
    signed_out = AgentStatus(AgentState.SIGNED_OUT)
    monkeypatch.setattr(host_calls, "standing_soon", lambda *_, **__: signed_out)
    bare = {"HOME": str(tmp_path.resolve()), "PATH": ""}
    settings.ORCA = replace(settings.ORCA, agent_paths={}, user_environment=bare)
    return tmp_path.resolve()


@pytest.fixture
def drawn():
    """The names of the templates that have been drawn."""
    names = set()

    def note(template, **_):
        names.add(template.name)

    template_rendered.connect(note)
    yield names
    template_rendered.disconnect(note)
