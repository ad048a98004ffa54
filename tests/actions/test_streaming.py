import pytest

from sessions_app.actions.provider.recording import TextSoFar
from sessions_app.actions.provider.streaming import Growth, store_growth
from sessions_app.providers.events import TextFinished
from tests.support import records


@pytest.fixture
def claim(chat):
    claim = records.make_ready(chat)
    records.begin_turn(claim)
    records.hear(claim, TextSoFar("k", "assistant", "One two"))
    chat.refresh_from_db()
    return claim


def answer(chat):
    return chat.items.get(kind="assistant")


def test_growth_takes_the_next_revision(chat, claim):
    before, growth = chat.revision, Growth(claim, "k", "One two three")
    assert store_growth([growth, Growth(claim, "not yet begun", "Text")]) == [growth]
    chat.refresh_from_db()
    assert (answer(chat).text, answer(chat).revision) == ("One two three", before + 1)
    assert chat.revision == before + 1


def test_a_late_store_shortens_nothing(chat, claim):
    assert store_growth([Growth(claim, "k", "One")]) == []
    records.hear(claim, TextSoFar("k", "assistant", "One"))
    assert answer(chat).text == "One two"


def test_a_finished_text_stays_as_it_is(chat, claim):
    records.hear(claim, TextFinished("k", "assistant", "One."))
    assert store_growth([Growth(claim, "k", "One two three")]) == []
    assert answer(chat).text == "One."


def test_nothing_is_stored_under_an_old_fence(chat, claim):
    chat.lease.fence = claim.fence + 2
    chat.lease.save()
    assert store_growth([Growth(claim, "k", "One two three")]) == []
    assert answer(chat).text == "One two"
