import pytest

from review_app.tools import verifying
from tests.reviews.checked_chat import CheckedChat, wait_for_check_threads
from tests.reviews.task_chat import TaskChat
from tests.support.repositories import ISOLATED


@pytest.fixture
def task_chat(db):
    return TaskChat()


@pytest.fixture
def checked_chat(transactional_db, tmp_path, monkeypatch):
    for name, value in ISOLATED.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(
        verifying, "PATIENCE", 0
    )  # the test is the worker, and cannot wait for itself
    checked_chat = CheckedChat(tmp_path.resolve() / "a project")
    yield checked_chat
    wait_for_check_threads()
    assert not checked_chat.processes()
