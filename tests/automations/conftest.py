from dataclasses import replace
from types import SimpleNamespace

import pytest

from sessions_app.runtime.jobs import runner
from tests.api.conftest import api
from tests.automations.shop import Shop
from tests.support.calendar import Calendar
from tests.support.host_calls import answer_host_calls_here
from tests.support.repositories import ISOLATED

__all__ = ["api"]


@pytest.fixture
def shop(api, tmp_path, monkeypatch, settings):
    """It is noon on a Monday, in UTC."""
    for name, value in ISOLATED.items():
        monkeypatch.setenv(name, value)
    answer_host_calls_here(monkeypatch)
    monkeypatch.setattr(runner, "connection", SimpleNamespace(close=lambda: None))
    settings.ORCA = replace(settings.ORCA, worktrees_dir=tmp_path.resolve() / "worktrees")
    return Shop(api, tmp_path.resolve(), Calendar(monkeypatch, "2030-01-07T12:00Z"))
