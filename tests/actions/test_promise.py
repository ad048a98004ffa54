"""A message ends in one visible outcome and reaches the agent at most once, whatever happens."""

import sys
from contextlib import ExitStack, suppress
from uuid import UUID, uuid4

import pytest
from django.db import transaction
from django.utils import timezone
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from sessions_app.actions.chats import controls, messages, requests, viewings
from sessions_app.actions.ledger import Requester
from sessions_app.actions.provider import endings, leases
from sessions_app.models import Lease, Message
from sessions_app.providers import events
from sessions_app.queries.serializers import serialize_chat
from sessions_app.rules.lease import LeaseLost
from sessions_app.rules.refusals import Refusal
from tests.actions.world import CRASH, FATES, ON_ORDERS, SHUTDOWN, WORKER_LOST, World
from tests.support import records

OUTCOMES = {"delivered", "rejected", "withdrawn", "unconfirmed"}
WRITTEN = {"sending", "delivered", "unconfirmed"}

picks = st.integers(0, 5)
# How far the worker and its provider get, undisturbed, before the next thing happens.
strides = st.integers(0, 5)
has_provider = precondition(lambda self: self.world.provider)
has_messages = precondition(lambda self: self.texts)
is_ready = precondition(lambda self: self.world.provider and self.world.provider.ready)


def pick(things, number):
    """Counting from the latest, which has the most life left in it."""
    return list(things)[-1 - number % len(things)]


class ChatLife(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.undo = ExitStack()
        self.undo.enter_context(transaction.atomic())
        self.world = World()
        self.id, self.user = self.world.chat.id, self.world.chat.creator
        self.done = []  # (action, asker, arguments, answer)
        self.texts = {}  # of accepted messages, in the order of acceptance
        self.outcomes = {}
        self.hurried = set()  # the user let them out of their order
        self.held_back = set()  # until the user says otherwise
        self.editing = set()  # (message, editor)
        self.had_a_start = set()
        self.start_allowed = self.viewed = self.recovered = False
        self.counters = (0, 0, 0)

    def do(self, action, *arguments):
        requester = Requester(self.user, uuid4().hex)
        with suppress(Refusal):
            answer = action(requester, *arguments)
            self.done.append((action, requester, arguments, answer))
            return answer

    def ids(self, state):
        return [id_ for id_, message in self.world.messages.items() if message.state == state]

    def due(self):
        return [id_ for id_ in self.ids("queued") if not self.world.messages[id_].paused]

    def being_edited(self):
        return {id_ for id_, _editor in self.editing}

    def accept(self, answer, text):
        if answer:
            self.texts[answer["id"]] = text
            self.recovered = False

    def go_on(self, stride):
        for _ in range(stride):
            self.check()
            if not self.take_next_step():
                break

    def take_next_step(self):
        """What a healthy worker would do next. It is never woken, so it goes by the flag."""
        world, provider = self.world, self.world.provider
        if provider is None:
            return world.chat.needs_worker and self.reserve(len(world.old_claims) % 2)
        if not provider.spawned:
            world.spawn()
        elif provider.doomed:
            self.exit(ON_ORDERS, FATES[0])
        elif not provider.ready:
            world.become_ready()
        elif world.chat.needs_worker and self.a_sync_settles_it():
            pass
        elif provider.pipe:
            world.acknowledge()
        elif provider.taken:
            world.start_turn()
        elif provider.cancelled:
            self.finish_turn("stopped")
        else:
            return False
        return True

    def a_sync_settles_it(self):
        """A chat needs a worker for as long as its next message is being edited."""
        self.world.sync()
        self.world.look()
        assert not self.world.chat.needs_worker or self.being_edited() & set(self.due())
        return not self.world.chat.needs_worker

    def reserve(self, worker):
        if not self.world.reserve(worker):
            return False
        assert not self.world.chat.archived_at
        due = self.due()
        if not self.start_allowed:
            assert due, "a start that nothing asked for"
            assert due[0] not in self.had_a_start, "a second start for one send"
        self.had_a_start.update(due[:1])
        self.start_allowed = False
        return True

    def finish_turn(self, outcome, *before):
        if outcome == "failed":
            self.held_back.update(self.ids("queued"))
        self.recovered &= outcome != "completed"
        self.world.end_turn(outcome, *before)

    def exit(self, ending, fate):
        provider, stopping = self.world.provider, self.world.chat.stop_requested_at
        if ending.if_in_turn and (provider.working or provider.taken) and not stopping:
            self.held_back.update(self.ids("queued") + self.ids("sending"))
        if ending is not CRASH or stopping:
            self.had_a_start.clear()  # that start was cut short by us, and did not fail
        failed_start = ending.if_starting and not provider.ready
        if ending.unexpected and not failed_start and self.viewed and not self.recovered:
            self.recovered = not stopping
            self.start_allowed |= self.recovered
        self.world.exit(ending, fate)

    @initialize(count=st.integers(1, 3), stride=strides)
    def open_with_messages(self, count, stride):
        self.send(count, stride)

    @rule(count=st.integers(1, 2), stride=strides)
    def send(self, count, stride):
        for _ in range(count):
            text = f"Message {len(self.texts) // 2}"  # equal texts are still two messages
            answer = self.do(messages.send_message, self.id, text)
            assert bool(answer) != bool(self.world.chat.archived_at)
            self.accept(answer, text)
        self.go_on(stride)

    @rule(number=picks, altered=st.booleans())
    def repeat_an_op_id(self, number, altered):
        action, requester, arguments, answer = pick(self.done, number)
        if altered:
            with pytest.raises(Refusal, match="already used"):
                messages.send_message(requester, self.id, "Something else")
        else:
            assert action(requester, *arguments) == answer
        self.assert_unchanged()

    @has_messages
    @rule(number=picks, withdraw=st.booleans())
    def edit_or_withdraw(self, number, withdraw):
        id_ = pick(self.texts, number)
        if withdraw:
            answer = self.do(messages.withdraw_message, UUID(id_))
        elif answer := self.do(messages.edit_message, UUID(id_), self.texts[id_] + "!"):
            self.texts[id_] += "!"
        assert bool(answer) == (id_ in self.ids("queued"))

    @precondition(lambda self: self.ids("queued"))
    @rule(number=picks, tab=st.integers(0, 1), stride=strides)
    def begin_editing(self, number, tab, stride):
        id_, editor = pick(self.ids("queued"), number), UUID(int=tab)
        messages.hold_for_editing(UUID(id_), editor)
        self.editing.add((id_, editor))
        self.go_on(stride)

    @precondition(lambda self: self.editing)
    @rule(number=picks, vanish=st.booleans(), stride=strides)
    def end_editing(self, number, vanish, stride):
        id_, editor = pick(sorted(self.editing), number)
        self.editing.remove((id_, editor))
        if vanish:  # its term runs out, and no notification comes
            stored = Message.objects.filter(id=id_)
            stored.update(editors=stored.get().editors | {str(editor): 0})
        else:
            messages.end_editing(UUID(id_), editor)
        self.go_on(stride)

    @precondition(lambda self: self.ids("queued"))
    @rule(number=picks, stride=strides)
    def send_now(self, number, stride):
        id_ = pick(self.ids("queued"), number)
        if self.do(messages.send_message_now, UUID(id_)):
            self.hurried.add(id_)
            self.held_back.discard(id_)
            self.had_a_start.discard(id_)
            self.recovered = False
        self.go_on(stride)

    @precondition(lambda self: self.outcomes)
    @rule(number=picks, stride=strides)
    def retry(self, number, stride):
        id_ = pick(self.outcomes, number)
        self.accept(self.do(messages.retry_message, UUID(id_)), self.texts[id_])
        self.go_on(stride)

    @rule(force=st.booleans(), stride=strides)
    def stop(self, force, stride):
        queued, provider = set(self.ids("queued")), self.world.provider
        withdrawn = {m["id"] for m in self.do(controls.stop_chat, self.id, force)["withdrawn"]}
        if provider and provider.busy:
            assert not withdrawn
            self.held_back |= queued
        else:
            assert withdrawn == set(self.due())
        self.start_allowed = False
        self.go_on(stride)

    @rule(stride=strides)
    def hold(self, stride):
        viewings.begin(viewing := uuid4(), self.id)
        viewings.hold(viewing, self.id, typed=False)
        self.world.chat.viewings.update(expires_at=timezone.now().replace(year=9999, day=1))
        self.viewed = True
        self.start_allowed |= self.world.provider is None
        self.go_on(stride)

    @rule(stride=strides, restore=st.booleans())
    def archive(self, stride, restore):
        self.do(controls.update_chat, self.id, None, not self.world.chat.archived_at)
        self.go_on(stride)
        if restore:
            self.do(controls.update_chat, self.id, None, False)

    @rule(worker=st.integers(0, 1), stride=strides)
    def try_to_reserve(self, worker, stride):
        self.reserve(worker)
        self.go_on(stride)

    @is_ready
    @rule(outcome=st.sampled_from(["completed", "failed", "stopped", "cleared"]), stride=strides)
    def end_a_turn(self, outcome, stride):
        provider = self.world.provider
        if not provider.busy:
            self.world.start_turn()  # by itself, as when a background task ends
        elif outcome == "cleared" and not provider.pipe:
            self.finish_turn("completed", events.ConversationCleared())
            with pytest.raises(Refusal, match="just cleared"):
                messages.send_message(
                    Requester(self.user), self.id, "Old", epoch=self.world.chat.epoch
                )
        elif outcome != "cleared":
            if not provider.working and provider.pipe:
                self.world.read()  # it ends the turn with neither acknowledgement nor start
            self.finish_turn(outcome)
        self.go_on(stride)

    @precondition(lambda self: self.world.provider and self.world.provider.working)
    @rule()
    def ask(self):
        self.world.ask()

    @precondition(lambda self: self.world.chat.requests.exists())
    @rule(number=picks, stride=strides)
    def answer(self, number, stride):
        request = pick(self.world.chat.requests.order_by("item__seq"), number)
        awaited = self.world.provider and request.key in self.world.provider.asking
        answer = self.do(requests.answer_request, request.id, "allow")
        assert bool(answer) == bool(awaited and not request.decision)
        self.go_on(stride)

    @has_provider
    @rule(fate=st.sampled_from(FATES), stride=strides)
    def crash(self, fate, stride):
        self.exit(CRASH, fate)
        self.go_on(stride)

    @rule(ending=st.sampled_from([CRASH, SHUTDOWN]))
    def die_whenever_a_message_is_written(self, ending):
        """Chance alone seldom hits this moment twice running, and loops of restarts begin here."""
        if self.world.provider and self.world.provider.working:
            self.finish_turn("completed")
            self.check()
        self.send(1, 0)
        for _ in range(12):
            self.check()
            if self.world.provider and self.world.provider.pipe:
                self.exit(ending, FATES[0])
            elif not self.take_next_step():
                break

    @has_provider
    @rule(
        ending=st.sampled_from([SHUTDOWN, WORKER_LOST]), fate=st.sampled_from(FATES), stride=strides
    )
    def restart_the_worker(self, ending, fate, stride):
        self.exit(ending, fate)
        self.go_on(stride)

    @has_provider
    @rule()
    def let_the_lease_expire(self):
        Lease.objects.filter(chat=self.id).update(expires_at=timezone.now())
        self.world.provider.expired = True

    @has_provider
    @rule(expire=st.booleans(), read=st.booleans())
    def release_as_admin(self, expire, read):
        if expire:
            self.let_the_lease_expire()
        released = self.do(endings.release_unverifiable_lease, self.id)
        assert bool(released) == self.world.provider.expired
        if released:
            self.world.lose_provider(read)
            self.had_a_start.clear()

    @precondition(lambda self: self.world.old_claims)
    @rule(number=picks)
    def write_under_a_stale_fence(self, number):
        claim = pick(self.world.old_claims, number)
        for write in (
            lambda: leases.go_live(claim, 1, 1.0),
            lambda: records.hear(claim, events.TurnStarted()),
            lambda: endings.settle(claim, CRASH, endings.Evidence.NEVER_READ),
        ):
            with pytest.raises(LeaseLost):
                write()
        self.assert_unchanged()

    def assert_unchanged(self):
        revision = self.world.chat.revision
        self.world.look()
        assert self.world.chat.revision == revision

    @invariant()
    def check(self):
        self.world.look()
        self.each_message_is_handed_over_once_and_in_order()
        self.each_message_is_visible_and_keeps_its_outcome()
        self.the_chat_shows_only_what_is_so()
        self.waiting_work_is_flagged()

    def each_message_is_handed_over_once_and_in_order(self):
        world = self.world
        handed = [id_ for id_, _ in world.handed]
        assert len(handed) == len(set(handed))
        assert len(world.replies) == len(set(world.replies))
        assert all(text == self.texts[id_] for id_, text in world.handed)
        in_order = [id_ for id_ in self.texts if id_ in handed and id_ not in self.hurried]
        assert [id_ for id_ in handed if id_ not in self.hurried] == in_order
        assert all(world.messages[id_].state in WRITTEN for id_ in handed)
        assert set(self.ids("delivered")) <= set(handed)
        assert all(world.messages[id_].state not in WRITTEN for id_ in self.being_edited())
        assert not self.held_back & {*self.due(), *self.ids("sending")}

    def each_message_is_visible_and_keeps_its_outcome(self):
        stored = self.world.messages
        assert [(id_, m.text) for id_, m in stored.items()] == list(self.texts.items())
        journal = self.world.chat.items.filter(kind="user").values_list("message", "text")
        shown = {str(id_): text for id_, text in journal}
        for id_, message in stored.items():
            assert message.state == "queued" or shown.get(id_) == message.text
            if message.state in OUTCOMES:
                self.outcomes.setdefault(id_, message.state)
            assert message.state == self.outcomes.get(id_, message.state)

    def the_chat_shows_only_what_is_so(self):
        provider, shown = self.world.provider, serialize_chat(self.world.chat)
        if shown["status"] in ("working", "needs_input"):
            assert provider
            assert provider.busy
            assert not provider.expired
        elif provider and provider.busy:
            assert provider.expired
        assert bool(shown["phase"]) == bool(provider and provider.spawned)
        assert (shown["owner_verdict"] == "exited") == (provider is None)
        counters = (shown["revision"], shown["fence"], shown["epoch"])
        assert all(now >= before for now, before in zip(counters, self.counters, strict=True))
        assert shown["fence"] == 2 * len(self.world.old_claims) + bool(provider)
        self.counters = counters

    def waiting_work_is_flagged(self):
        chat, provider = self.world.chat, self.world.provider
        due = self.due()
        if provider is None:
            work = due or chat.start_wanted_at
        elif provider.doomed or not provider.spawned:
            work = False  # it is about to look by itself
        else:
            untold = (chat.stop_requested_at or chat.archived_at) and not provider.cancelled
            work = untold or (due and provider.ready and not provider.busy)
        assert chat.needs_worker or not work

    def come_to_rest(self):
        while self.editing:
            self.end_editing(0, True, 0)
        for _ in range(20 + 5 * len(self.texts)):
            self.check()
            if self.take_next_step():
                continue
            if not (self.world.provider and self.world.provider.working):
                break
            self.finish_turn("completed")
        else:
            pytest.fail("The chat never came to rest.")
        self.check()
        assert all(m.state in OUTCOMES or m.paused for m in self.world.messages.values())
        assert self.world.chat.status in ("idle", "error")
        assert not self.world.chat.stop_requested_at
        assert not self.world.chat.items.filter(state="open").exists()

    def teardown(self):
        with self.undo:
            try:
                if not sys.exception():
                    self.come_to_rest()
            finally:
                transaction.set_rollback(True)


@pytest.mark.timeout(600)  # it is all computation, so a busy machine slows it several times over
@pytest.mark.parametrize("histories", [10, 30])
def test_the_promise_holds_through_any_history(db, histories, monkeypatch):
    monkeypatch.setattr(messages, "EDITING_TERM", 3600)  # it ends only when a history says so
    run_state_machine_as_test(
        ChatLife,
        settings=settings(
            max_examples=histories,
            stateful_step_count=25,
            derandomize=True,
            phases=[Phase.generate],  # shrinking would outlast the time limit, and hide the failure
            deadline=None,
            suppress_health_check=list(HealthCheck),
        ),
    )
