"""The judge finds each broken promise, and nothing in a round that kept them all."""

from dataclasses import replace

import pytest

from tests.chaos.agents import newly_said
from tests.chaos.judge import judge
from tests.chaos.record import ChatAtEnd, Page, Receipt, Record, Sent, Stored


@pytest.fixture
def record():
    return Record(
        sent=[Sent("a", "one", 0, 0), Sent("a", "two", 1, 1)],
        stored=[Stored("a", "one", "delivered", "op1"), Stored("a", "two", "delivered", "op2")],
        receipts=[Receipt("a", "one"), Receipt("a", "two")],
        chats={"a": ChatAtEnd("idle", 9)},
        pages={"a": Page(9, {"op1": "delivered", "op2": "delivered"})},
    )


def broken(record):
    return [promise for promise, cases in judge(record).items() if cases]


def first_is(record, state="delivered", *, received=True, **changes):
    record.stored[0] = replace(record.stored[0], state=state, **changes)
    record.pages["a"].states["op1"] = state
    if not received:
        del record.receipts[0]


def add_stored(record, message):
    record.stored.append(message)
    record.pages["a"].states[message.op_id] = message.state


HARMS = {
    "accepted without a visible outcome": [
        lambda r: r.sent.append(Sent("a", "three", 2, 2)),
        lambda r: first_is(r, "queued", received=False),
        lambda r: first_is(r, "sending"),
        lambda r: first_is(r, in_transcript=False),
    ],
    "stored twice": [lambda r: add_stored(r, Stored("a", "one", "withdrawn", "op3"))],
    "repeats answered differently": [lambda r: r.unequal_answers.append("one")],
    "delivered twice": [lambda r: r.receipts.append(Receipt("a", "one"))],
    "out of order": [lambda r: r.receipts.reverse()],
    "to the wrong chat": [lambda r: r.receipts.append(replace(r.receipts.pop(), chat="b"))],
    "said delivered, never received": [
        lambda r: first_is(r, received=False),
        lambda r: first_is(r, received=False, turn_cut=True),
    ],
    "said not sent, but received": [
        lambda r: first_is(r, "rejected"),
        lambda r: first_is(r, "withdrawn"),
    ],
    "chats with two live providers": [lambda r: r.twins.append("a")],
    "left working": [
        lambda r: r.chats.update(a=ChatAtEnd("working", 9)),
        lambda r: r.chats.update(a=ChatAtEnd("idle", 9, unsettled=True)),
    ],
    "orphans": [lambda r: r.orphans.append("sleep")],
    "watchers left behind": [
        lambda r: r.chats.update(a=ChatAtEnd("idle", 10)),
        lambda r: r.pages["a"].states.update(op2="sending"),
        lambda r: r.pages["a"].states.pop("op1"),
        lambda r: r.pages.update(a=Page(9, {"op2": "sending"}, whole=False)),
    ],
}


def test_a_faultless_round_breaks_nothing_and_every_promise_has_a_harm(record):
    assert judge(record) == {promise: [] for promise in HARMS}


@pytest.mark.parametrize(("promise", "harm"), [(p, h) for p in HARMS for h in HARMS[p]])
def test_a_harm_breaks_its_promise_and_no_other(record, promise, harm):
    harm(record)
    assert broken(record) == [promise]


@pytest.mark.parametrize("received", [True, False])
def test_unconfirmed_is_true_either_way(record, received):
    first_is(record, "unconfirmed", received=received)
    assert broken(record) == []


def test_a_paused_message_may_be_overtaken(record):
    record.receipts.reverse()
    record.sent[0].released = 2
    assert broken(record) == []


def test_paused_messages_that_are_let_go_in_order_must_arrive_in_order(record):
    record.receipts.reverse()
    record.sent[0].released, record.sent[1].released = 2, 3
    assert broken(record) == ["out of order"]


def test_a_retry_takes_its_place_at_the_end(record):
    first_is(record, "rejected")
    add_stored(record, Stored("a", "one", "delivered", "op3", is_retry=True))
    record.sent[0].queued = record.sent[0].released = 2
    assert broken(record) == ["out of order"]
    record.receipts.reverse()
    assert broken(record) == []


def test_only_a_cut_turn_excuses_a_message_that_never_reached_the_model(record):
    record.receipts_lag = True
    first_is(record, received=False)
    assert broken(record) == ["said delivered, never received"]
    first_is(record, turn_cut=True)
    assert broken(record) == []


@pytest.mark.parametrize(
    ("conversation", "new"),
    [("abc", "c"), ("abcd", "cd"), ("ab", "b"), ("abac", "ac")],
    ids=["next", "one whose turn was cut", "run again", "twice in the history"],
)
def test_what_a_request_to_the_model_adds(conversation, new):
    assert newly_said(list(conversation), {"a", "b"}) == list(new)
