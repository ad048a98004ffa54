import pytest

from tests.api.conftest import api
from tests.away.conftest import let_pass
from tests.support.calendar import Calendar

__all__ = ["api", "let_pass"]


@pytest.fixture
def calendar(db, monkeypatch):
    return Calendar(monkeypatch, "2030-10-26T12:00Z")
