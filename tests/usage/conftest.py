import pytest

from tests.api.conftest import api
from tests.support.calendar import Calendar

__all__ = ["api"]


@pytest.fixture
def calendar(db, monkeypatch):
    return Calendar(monkeypatch, "2030-10-26T12:00Z")
