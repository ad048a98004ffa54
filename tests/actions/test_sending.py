import pytest

from sessions_app import notifications
from sessions_app.actions.chats import controls, messages
from sessions_app.actions.ledger import Requester
from sessions_app.actions.provider import endings
from sessions_app.actions.provider.sync import Situation, repeatable_sync
from sessions_app.models import Message, Operation
from sessions_app.providers import events
from sessions_app.rules.refusals import Refusal
from tests.actions.world import CRASH
from tests.support import records


def test_a_message_past_the_limit_is_refused_before_the_chat_is_touched(
    chat, requester, django_assert_max_num_queries
):
    # Only the ledger is read, so the refusal cannot wait on a lock.
    with django_assert_max_num_queries(2), pytest.raises(Refusal, match="1,000,000 characters"):
        messages.send_message(requester, chat.id, "x" * 1_000_001)
    message = records.send(chat, "x" * 1_000_000)
    with pytest.raises(Refusal, match="1,000,000 characters"):
        messages.edit_message(requester, message.id, "x" * 1_000_001)


def test_a_blank_message_is_refused(chat):
    with pytest.raises(Refusal, match="empty"):
        records.send(chat, " \n\t")


def test_no_worker_is_woken_for_a_message_that_an_archived_chat_refuses(
    chat, requester, monkeypatch
):
    records.make_ready(chat)
    controls.update_chat(requester, chat.id, archived=True)
    wakes = []
    monkeypatch.setattr(notifications, "wake", lambda _receiver, *ids: wakes.append(ids))
    with pytest.raises(Refusal, match="archived"):
        records.send(chat)
    assert wakes == []


def test_a_full_queue_names_its_limit_and_the_same_op_id_works_once_there_is_room(chat, requester):
    rest = {"chat": chat, "author": chat.creator, "text": "Hello", "epoch": 0}
    Message.objects.bulk_create(Message(number=-n, op_id=str(n), **rest) for n in range(199))
    last = records.send(chat, op_id="last")
    with pytest.raises(Refusal, match="200 queued messages"):
        records.send(chat, op_id="late")
    assert records.send(chat, op_id="last") == last
    messages.withdraw_message(requester, last.id)
    assert records.send(chat, op_id="late").state == "queued"


def test_a_send_typed_before_a_clear_is_refused_unless_it_was_already_accepted(chat):
    claim = records.make_ready(chat)
    early, late = Requester(chat.creator, "early"), Requester(chat.creator, "late")
    accepted = messages.send_message(early, chat.id, "Hello", epoch=0)
    records.hear(claim, events.ConversationCleared())
    with pytest.raises(Refusal) as refused:
        messages.send_message(late, chat.id, "Hello", epoch=0)
    assert refused.value.code == "checkpoint_stale"
    assert not Operation.objects.filter(op_id="late").exists()
    assert messages.send_message(early, chat.id, "Hello", epoch=0) == accepted
    assert messages.send_message(late, chat.id, "Hello", epoch=1)["state"] == "queued"


def test_a_restart_does_not_make_a_send_stale(chat, requester):
    endings.settle(records.make_ready(chat), CRASH, endings.Evidence.NONE)
    assert messages.send_message(requester, chat.id, "Hello", epoch=0)["state"] == "queued"


def test_each_user_has_op_ids_of_their_own(chat):
    for user in (chat.creator, records.make_user("another")):
        messages.send_message(Requester(user, "same"), chat.id, "Hello")
    assert chat.messages.count() == 2


def fail_a_start(chat):
    endings.settle(records.make_starting(chat), CRASH, endings.Evidence.NONE)


def status_after_dismissing(requester, message):
    messages.dismiss_message(requester, message.id)
    message.chat.refresh_from_db()
    return message.chat.status


def test_an_error_goes_when_the_last_message_that_it_cost_is_dismissed(chat, requester):
    older = records.send(chat)
    controls.update_chat(requester, chat.id, archived=True)
    controls.update_chat(requester, chat.id, archived=False)
    first, second = records.send(chat), records.send(chat)
    fail_a_start(chat)
    assert status_after_dismissing(requester, first) == "error"
    assert status_after_dismissing(requester, second) == "idle"
    older.refresh_from_db()
    assert (older.state, older.dismissed) == ("rejected", False)


def test_dismissing_an_old_message_leaves_a_later_failure_to_be_retried(chat, requester):
    old = records.send(chat)
    fail_a_start(chat)
    claim = records.make_ready(chat)
    prompt = records.begin_turn(claim)
    records.hear(claim, events.TurnEnded("failed"))
    assert status_after_dismissing(requester, old) == "error"
    assert messages.retry_message(requester, prompt.id)["retry_of"] == str(prompt.id)


def test_a_turn_that_the_agent_began_during_its_start_ends_with_the_agent(chat):
    claim = records.make_starting(chat)
    repeatable_sync(
        claim, [events.Ready(), events.TurnStarted()], Situation(ready=True, gate_open=False)
    )()
    endings.settle(claim, CRASH, endings.Evidence.NONE)
    chat.refresh_from_db()
    assert (chat.status, chat.turn) == ("error", None)
