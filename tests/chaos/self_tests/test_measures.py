"""Which cases a timing counts."""

import math

from tests.chaos import measures
from tests.chaos.record import Blow, ChatAtEnd, Page, Receipt, Record, Stored


def test_a_slow_death_counts_unless_the_worker_or_the_web_was_out_in_its_first_second():
    def timings(*others):
        record = Record(
            blows=[Blow("provider", "kill", 10, 14, "a", killed_at=10), *others],
            chats={"a": ChatAtEnd("error", 1, deaths={3: 5, 7: 13})},
            pages={"a": Page(first_seen={3: 6, 7: 15})},
        )
        return measures.deaths_in_api(record), measures.deaths_on_page(record)

    assert timings(Blow("redis", "freeze", 9, 20), Blow("web", "kill", 12, 13)) == ([4], [5])
    assert timings(Blow("socket", "drop", 9, 11, "a")) == ([4], [])
    assert timings(Blow("worker", "freeze", 9, 11)) == ([], [])


def test_a_recovery_lasts_until_the_slowest_chat_receives_what_the_new_worker_wrote():
    record = Record(
        blows=[Blow("worker", "kill", 10, 12, killed_at=10)],
        chats={name: ChatAtEnd("idle", 1) for name in "ab"},
        stored=[
            Stored("a", "one", "delivered", written_at=12),
            Stored("b", "old", "delivered", written_at=9),
            Stored("b", "new", "delivered", written_at=15),
        ],
        receipts=[Receipt("b", "old", 11), Receipt("a", "one", 13), Receipt("b", "new", 16)],
    )
    assert measures.recoveries(record) == [6]
    record.receipts.pop()
    assert measures.recoveries(record) == [math.inf]


def test_a_slow_death_and_a_recovery_that_never_comes_miss_their_targets():
    record = Record(chats={"a": ChatAtEnd("idle", 1)})
    assert measures.missed_targets(record) == []
    record.blows = [
        Blow("provider", "kill", 100, 160, "a", killed_at=100),
        Blow("worker", "kill", 200, 201, killed_at=200),
    ]
    assert measures.missed_targets(record) == ["a death shows in the API", "every chat works again"]


def test_rejections_are_counted_by_their_cause():
    rejected = Stored("a", "one", "rejected", cause_code="start_failed", cause="No\n  home.")
    record = Record(stored=[rejected, rejected, Stored("a", "two", "delivered")])
    assert measures.rejected(record) == {"start_failed: No home.": 2}
