"""What a spent budget stops, and how the work goes on, with agents that are played by hand."""

import pytest

from orca_web.platform.amounts import in_digits, typed_amount
from sessions_app.models import Chat
from sessions_app.providers.events import Usage, UsedSoFar
from tests.api.refusals import refusal_of
from tests.reviews.task_chat import PLAN, TaskChat
from tests.support import records


def set_budget(api, **terms):
    assert api.call("PUT", "/budget", terms).status_code == 200


def stopped_in_mid_turn(usage):
    records.send(chat := records.make_chat())
    agent = TaskChat(chat).primary.begin()
    agent.run()
    assert agent.hear(UsedSoFar(usage)).stop == "cancel"
    agent.end("stopped")
    return agent


def test_a_days_budget_stops_every_chat_until_it_is_raised(api, calendar, let_pass):
    set_budget(api, usd=5)
    first = stopped_in_mid_turn(Usage(10, 1, cost_usd=5))
    second = TaskChat(records.make_chat(agent="codex")).primary
    claim = records.make_ready(second.chat)
    records.send(second.chat, "Mine")
    assert records.hear(claim).message is None
    assert second.chat.problem.message == "Today's budget of $5 is spent."
    too_soon = api.call("POST", f"/chats/{first.id}/go-on", {"when": "now"})
    assert refusal_of(too_soon) == (409, "budget_spent")

    api.post(f"/chats/{first.id}/go-on")
    set_budget(api, usd=6)
    let_pass(seconds=1)
    assert (first.chat.status, second.chat.status) == ("idle", "error")
    api.post(f"/chats/{second.id}/go-on")
    assert ("Carry on" in first.begin().told, second.begin().told) == (True, "Mine")


def test_a_days_budget_is_full_again_at_its_own_midnight(api, calendar):
    set_budget(api, tokens=100, timezone="Asia/Kathmandu")
    agent = stopped_in_mid_turn(Usage(90, 10))
    assert api.get(f"/chats/{agent.id}")["stoppage"]["resets_at"] == "2030-10-26T18:15:00+00:00"
    calendar.set("2030-10-26T18:14Z")
    assert api.get("/budget")["spent_tokens"] == 100
    calendar.set("2030-10-26T18:15Z")
    assert api.get("/budget")["spent_tokens"] == 0
    api.post(f"/chats/{agent.id}/go-on")
    assert agent.begin().chat.status == "working"


def test_messages_that_are_held_one_after_another_all_go_on_in_their_order(api):
    set_budget(api, usd=5)
    stopped_in_mid_turn(Usage(10, 1, cost_usd=5))
    claim = records.make_ready(chat := records.make_chat())
    for text in ("Fix the cart", "And the till"):
        records.send(chat, text)
        assert records.hear(claim).message is None
    set_budget(api)
    api.post(f"/chats/{chat.id}/go-on")
    assert [message.text for message in chat.messages.due()] == ["Fix the cart", "And the till"]


def test_a_runs_budget_that_was_spent_with_the_days_can_be_renewed_after_it(api):
    set_budget(api, usd=5)
    agent = stopped_in_mid_turn(Usage(10, 1, cost_usd=5))
    Chat.objects.update(budget_usd=2)
    set_budget(api)
    api.post(f"/chats/{agent.id}/go-on")
    assert agent.chat.problem.message == "This run's budget of $2 is spent."
    api.post(f"/chats/{agent.id}/go-on")
    assert "Carry on" in agent.begin().told


def test_a_task_that_its_reviewer_keeps_sending_back_pauses_until_its_budget_is_raised(api):
    task_chat = TaskChat()
    task_chat.set(task_budget_usd=2)
    task_chat.say("/task Make it fast")
    task_chat.primary.begin().do("task_submit_plan", **PLAN)
    task_chat.primary.end(usage=Usage(10, 1, cost_usd=1))
    task_chat.reviewer.begin().decide("revise", "Too vague.").end(usage=Usage(10, 1, cost_usd=1))

    def goes_on():
        message = task_chat.primary.hear().message
        task_chat.tick()
        return bool(message), task_chat.standing

    assert goes_on() == (False, "budget")
    task_chat.say("/task resume")
    assert goes_on() == (False, "budget")
    task_chat.set(task_budget_usd=3)
    task_chat.say("/task resume")
    assert goes_on() == (True, "planning")


def test_a_reviewer_that_loops_is_stopped_and_its_review_goes_on_when_more_is_allowed(api):
    task_chat = TaskChat()
    task_chat.set(task_budget_tokens=100)
    reviewer = task_chat.submit_plan().reviewer.begin()
    reviewer.read(1)
    assert reviewer.hear(UsedSoFar(Usage(90, 10))).stop == "cancel"
    reviewer.end("stopped")
    assert (task_chat.standing, task_chat.faults) == ("budget", [])
    api.post(f"/chats/{task_chat.primary.id}/go-on")
    task_chat.tick()
    task_chat.review()
    assert task_chat.primary.chat.supervision == "approval"


def test_a_budget_in_dollars_says_that_it_cannot_hold_an_agent_with_no_price(api, client):
    task_chat = TaskChat()
    task_chat.set(task_budget_usd=2)
    task_chat.say("/task Make it fast")
    task_chat.primary.begin().hear(UsedSoFar(Usage(10, 1)))
    assert task_chat.primary.chat.items.filter(text__contains="only a budget in tokens").exists()
    set_budget(api, usd=5)
    client.force_login(task_chat.primary.chat.creator)
    assert "does not count against it" in client.get("/usage").text


def test_a_bad_budget_is_refused_with_its_cause(api):
    for terms in ({"usd": -1}, {"tokens": 0}, {"usd": 1e7}):
        assert refusal_of(api.call("PUT", "/budget", terms)) == (422, "bad_budget")
    on_mars = {"usd": 1, "timezone": "Mars"}
    assert refusal_of(api.call("PUT", "/budget", on_mars)) == (422, "bad_timezone")
    assert refusal_of(api.call("GET", "/usage?timezone=Mars")) == (422, "bad_timezone")
    assert api.get("/budget")["usd"] is None


def test_amounts_are_read_as_people_type_them():
    dollars = {"$2.50": 2.5, "2,50": 2.5, "1,000": 1000, "1.000": 1, "0,125": 0.125}
    tokens = {"500k": 500_000, "1.5M": 1_500_000, "1.000": 1000, "2 000 000 tokens": 2_000_000}
    for whole, amounts in ((False, dollars), (True, tokens)):
        for typed, amount in amounts.items():
            assert typed_amount(typed, whole=whole) == amount
            assert typed_amount(in_digits(amount), whole=whole) == amount
    for typed in ("lots", "-1", "1e9", "nan", "1.5", "1,2,3"):
        with pytest.raises(ValueError, match=typed):
            typed_amount(typed, whole=True)
