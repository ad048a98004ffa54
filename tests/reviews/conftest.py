import pytest

from review_app.tools import verifying
from tests.reviews.court import Court
from tests.reviews.lab import Lab, wait_for_check_threads
from tests.support.repositories import ISOLATED


@pytest.fixture
def court(db):
    return Court()


@pytest.fixture
def lab(transactional_db, tmp_path, monkeypatch):
    for name, value in ISOLATED.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(
        verifying, "PATIENCE", 0
    )  # the test is the worker, and cannot wait for itself
    lab = Lab(tmp_path.resolve() / "a project")
    yield lab
    wait_for_check_threads()
    assert not lab.processes()
