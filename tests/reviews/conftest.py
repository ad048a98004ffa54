import pytest

from review_app.tools import verifying
from tests.reviews.checked_chat import FILES, CheckedChat, wait_for_check_threads
from tests.reviews.task_chat import TaskChat
from tests.support.repositories import ISOLATED


@pytest.fixture
def task_chat(db):
    return TaskChat()


@pytest.fixture
def project_files():
    """Of the checked chat's repository."""
    return FILES


@pytest.fixture
def checked_chat(transactional_db, tmp_path, monkeypatch, project_files):
    for name, value in ISOLATED.items():
        monkeypatch.setenv(name, value)
    # The test is the worker, and cannot wait for itself.
    monkeypatch.setattr(verifying, "PATIENCE", 0)
    checked_chat = CheckedChat(tmp_path.resolve() / "a project", project_files)
    yield checked_chat
    wait_for_check_threads()
    assert not checked_chat.processes()
