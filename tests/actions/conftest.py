import pytest

from sessions_app.actions.ledger import Asker
from tests.support import records


@pytest.fixture
def chat(db):
    return records.make_chat()


@pytest.fixture
def asker(chat):
    return Asker(chat.creator)
