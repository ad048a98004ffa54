import pytest

from tests.support import records


@pytest.fixture
def client(client, db):
    client.force_login(records.make_user())
    return client


@pytest.fixture
def chat(db):
    return records.make_chat()


@pytest.fixture
def claim(chat):
    """The chat's provider, in a turn."""
    claim = records.make_ready(chat)
    records.begin_turn(claim)
    return claim
