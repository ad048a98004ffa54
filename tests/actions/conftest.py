import pytest

from sessions_app.actions.ledger import Requester
from tests.support import records


@pytest.fixture
def chat(db):
    return records.make_chat()


@pytest.fixture
def requester(chat):
    return Requester(chat.creator)
