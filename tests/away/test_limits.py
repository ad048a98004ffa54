"""Usage limits, with agents that are played by hand."""

from datetime import datetime, timedelta

import pytest
from django.contrib.auth.models import User
from django.utils import timezone

from orca_web import backups
from sessions_app.actions.chats import forking, going_on, handing_over, rewinding
from sessions_app.actions.ledger import Requester
from sessions_app.models import Chat, HostJob
from sessions_app.providers import events
from sessions_app.web.chat import transcript
from tests.api.refusals import refusal_of
from tests.reviews.task_chat import Agent, TaskChat
from tests.support import records
from tests.support.refusals import refused

pytestmark = pytest.mark.django_db


def limit(hours=2):
    resets_at = int((timezone.now() + timedelta(hours=hours)).timestamp())
    return events.Failure("rate_limited", "You've hit your limit", resets_at)


def limited(hours=2, agent="claude", chat=None):
    """The agent of a chat that a limit has stopped in mid-turn."""
    agent = TaskChat(chat or records.make_chat(agent=agent)).primary
    records.send(agent.chat, "Fix the cart")
    agent.begin().end("failed", limit(hours))
    return agent


def go_on(api, agent, **how):
    return api.post(f"/chats/{agent.id}/go-on", **how)["chats"]


def due(agent):
    return [message.text for message in agent.chat.messages.due().order_by("number")]


def card(agent):
    block = agent.chat.error_item.block
    return transcript.draw_blocks(agent.chat, [block]).blocks[block]


def test_it_shows_the_reset_and_goes_on_only_then_and_once(api, let_pass):
    agent = limited()
    resets_at = api.get(f"/chats/{agent.id}")["stoppage"]["resets_at"]
    assert 1.99 < (datetime.fromisoformat(resets_at) - timezone.now()) / timedelta(hours=1) <= 2
    assert "Go on at the reset" in card(agent)
    for _ in range(2):
        assert go_on(api, agent)[0]["stoppage"]["goes_on_at"] == resets_at
    let_pass(minutes=119)
    assert (due(agent), "Goes on by itself" in card(agent)) == ([], True)
    let_pass(minutes=1)
    assert due(agent) == ["Fix the cart"]
    agent.begin().end()
    let_pass(days=1)
    assert (due(agent), agent.chat.status, HostJob.objects.count()) == ([], "idle", 0)


def test_by_default_it_stays_stopped(let_pass):
    agent = limited()
    let_pass(days=1)
    assert (due(agent), agent.chat.status) == ([], "error")


def test_a_standing_choice_goes_on_after_each_limit(api, let_pass):
    api.patch("/me/settings", goes_on_after_limits=True)
    agent = limited()
    let_pass(hours=2)
    agent.begin().end("failed", limit(5))
    let_pass(hours=4)
    assert due(agent) == []
    let_pass(hours=1)
    assert due(agent) == ["Fix the cart"]


def test_a_limit_that_outlasts_its_reset_is_tried_each_minute_and_not_for_ever(api, let_pass):
    api.patch("/me/settings", goes_on_after_limits=True)
    agent = limited()
    same, tries = limit(), 0
    let_pass(hours=2)
    while due(agent):
        agent.begin().end("failed", same)
        assert due(agent) == []
        let_pass(minutes=1)
        tries += 1
    assert (tries, agent.chat.status) == (11, "error")


@pytest.mark.parametrize("resets_at", [None, 1_800_000_000_000, -(10**99)])
def test_a_limit_that_names_no_believable_reset_is_given_an_hour(api, let_pass, resets_at):
    agent = TaskChat(records.make_chat()).primary
    records.send(agent.chat, "Fix the cart")
    agent.begin().end("failed", events.Failure("rate_limited", "You've hit your limit", resets_at))
    go_on(api, agent)
    let_pass(minutes=59)
    assert due(agent) == []
    let_pass(minutes=1)
    assert due(agent) == ["Fix the cart"]


def test_what_was_queued_follows_the_turn_that_it_waited_for(api):
    agent = TaskChat(records.make_chat()).primary
    records.send(agent.chat, "First")
    agent.begin()
    records.send(agent.chat, "Second"), records.send(agent.chat, "Third")
    agent.end("failed", limit())
    assert due(agent) == []
    go_on(api, agent, when="now")
    assert due(agent) == ["First", "Second", "Third"]


CALLS_IT_OFF = {
    "never": lambda api, agent: go_on(api, agent, when="never"),
    "stop": lambda api, agent: api.post(f"/chats/{agent.id}/stop"),
    "clear": lambda api, agent: api.post(f"/chats/{agent.id}/dismiss-error"),
    "archive": lambda api, agent: [
        api.patch(f"/chats/{agent.id}", archived=archived) for archived in (True, False)
    ],
    "new message": lambda api, agent: (records.send(agent.chat, "No"), agent.begin().end()),
    "the agent resumes": lambda api, agent: (agent.hear(events.TurnStarted()), agent.end()),
    "hand over": lambda api, agent: api.post(f"/chats/{agent.id}/hand-over", agent="codex"),
    "restore": lambda api, agent: backups._hold_back_what_may_have_run(),
}


@pytest.mark.parametrize("act", CALLS_IT_OFF)
def test_it_does_not_go_on_after(api, let_pass, act):
    agent = limited()
    go_on(api, agent)
    CALLS_IT_OFF[act](api, agent)
    let_pass(days=1)
    assert (due(agent), HostJob.objects.count()) == ([], 0)


def test_one_click_is_for_all_that_the_same_limit_stopped_and_that_the_user_operates(let_pass):
    garden = records.make_worktree(records.make_repository("garden"))
    same = [limited(), limited()]
    others = [limited(agent="codex"), limited(hours=50), limited(chat=records.make_chat(garden))]
    operator = User.objects.create(username="operator")
    records.make_repository().members.create(user=operator, role="operate")
    going_on.go_on(Requester(operator), same[0].id, "reset", True)
    let_pass(days=3)
    assert list(map(due, same + others)) == [["Fix the cart"]] * 2 + [[]] * 3


def test_it_does_not_go_on_for_a_user_who_has_lost_the_role(let_pass):
    agent, operator = limited(), User.objects.create(username="operator")
    role = records.make_repository().members.create(user=operator, role="operate")
    going_on.go_on(Requester(operator), agent.id, "reset")
    role.delete()
    let_pass(hours=2)
    assert (due(agent), agent.chat.stoppage.goes_on_at) == ([], None)
    assert "no longer operates" in agent.chat.items.latest("seq").text


def test_a_chat_that_nothing_has_stopped_cannot_go_on(api):
    response = api.call("POST", f"/chats/{records.make_chat().id}/go-on", {})
    assert refusal_of(response) == (409, "not_stopped")


def test_a_task_goes_on_with_its_step(api, let_pass):
    task_chat = TaskChat().activate()
    task_chat.primary.begin().end("failed", limit())
    assert task_chat.standing == "limit"
    go_on(api, task_chat.primary)
    let_pass(hours=2)
    task_chat.tick()
    assert len(task_chat.waiting) == 1
    task_chat.report()
    task_chat.review()
    assert task_chat.nodes[0] == ("passed", 1)


def test_a_review_goes_on_and_the_limit_counts_as_no_fault(api, let_pass):
    task_chat = TaskChat().submit_plan()
    task_chat.reviewer.begin().end("failed", limit())
    assert (task_chat.standing, task_chat.faults) == ("limit", [])
    assert "The reviewer, Claude, has reached" in card(task_chat.primary)
    go_on(api, task_chat.primary)
    let_pass(hours=2)
    task_chat.tick()
    assert task_chat.waiting == []
    task_chat.review()
    assert task_chat.standing == "awaiting_approval"


@pytest.mark.parametrize("command", ["pause", "off", "clear"])
def test_a_task_that_its_user_has_halted_since_stays_so(api, let_pass, command):
    task_chat = TaskChat().activate()
    task_chat.primary.begin().end("failed", limit())
    go_on(api, task_chat.primary)
    api.post(f"/chats/{task_chat.primary.id}/task", command=command)
    let_pass(hours=2)
    task_chat.tick()
    assert task_chat.waiting == []


def test_a_task_that_its_user_has_resumed_is_not_prompted_again(api, let_pass):
    task_chat = TaskChat().activate()
    task_chat.primary.begin().end("failed", limit())
    go_on(api, task_chat.primary)
    task_chat.say("/task resume")
    task_chat.report()
    let_pass(hours=2)
    task_chat.tick()
    assert task_chat.waiting == []


def hand_over(agent, text=""):
    made = handing_over.hand_over(agent.task_chat.requester, agent.id, "codex", {}, text)
    return TaskChat(Chat.objects.get(id=made["id"])).primary


def context_of_next(agent):
    agent.begin()
    return agent.chat.messages.latest("number").context


def test_the_next_agent_is_told_the_conversation_once():
    first = TaskChat(records.make_chat(permission_mode="edits")).primary
    records.send(first.chat, "Fix the cart")
    first.begin().run("pytest -x", "1 failed")
    first.say("The total is <wrong>.")
    first.end("failed", limit())
    second = hand_over(first, "Mind the tax.")
    assert (second.chat.worktree, due(second)) == (first.chat.worktree, ["Mind the tax."])
    assert second.chat.saved_options["permission_mode"] == "edits"
    told = context_of_next(second)
    places = [told.index(each) for each in ("Fix the cart", "pytest -x", "1 failed", "<wrong>")]
    assert places == sorted(places)
    second.end()
    records.send(second.chat, "More")
    assert (context_of_next(second), first.chat.status) == ("", "idle")
    with refused("handed_over"):
        hand_over(first)


def test_a_long_conversation_is_cut_in_its_middle():
    first = TaskChat(records.make_chat()).primary
    records.send(first.chat, "Fix the cart")
    first.begin()
    for number in range(30):
        first.say(f"Answer {number}. " + "words " * 2000)
    first.end()
    told = context_of_next(hand_over(first))
    assert [each in told for each in ("Fix the cart", "Answer 2.", "Answer 29.")] == [1, 0, 1]
    assert len(told) < 170_000


def test_what_was_cleared_is_not_handed_over():
    first = TaskChat(records.make_chat()).primary
    for text in ("Forget this", "/clear", "Keep this"):
        records.send(first.chat, text)
        first.begin().hear(*[events.ConversationCleared()] * (text == "/clear"))
        first.end()
    told = context_of_next(hand_over(first))
    assert ("Forget this" in told, "Keep this" in told) == (False, True)


def go_back(agent, kind, text):
    """To just before that message, by a rewind or a fork. Returns the agent that is there."""
    message, requester = agent.chat.messages.get(text=text), agent.task_chat.requester
    if kind == "rewind":
        job = rewinding.rewind(requester, message.id, "conversation")
    else:
        job = forking.fork(requester, agent.id, message.id, None)
    job = HostJob.objects.get(id=job["id"])
    job.state, job.result = "running", {"conversation": ""}
    job.save()
    (rewinding.finish_rewind if kind == "rewind" else forking.finish_fork)(job)
    return agent if kind == "rewind" else TaskChat(job.chat).primary


@pytest.mark.parametrize("kind", ["rewind", "fork"])
def test_going_back_before_or_after_a_hand_over_loses_only_what_came_later(kind):
    first = TaskChat(records.make_chat()).primary
    for text in ("Keep this", "Take this back"):
        records.send(first.chat, text)
        first.begin().end()
    second = hand_over(go_back(first, kind, "Take this back"), "A false start")
    second.begin().end()
    second = go_back(second, kind, "A false start")
    records.send(second.chat, "A better one")
    told = context_of_next(second)
    assert [each in told for each in ("Keep this", "Take this", "false start")] == [1, 0, 0]


def test_a_task_is_handed_over_as_a_task_with_what_its_user_chose_for_it():
    task_chat = TaskChat().activate()
    task_chat.primary.chat.tasks.update(lands=True, auto_approve=True)
    task_chat.primary.begin().end("failed", limit())
    second = hand_over(task_chat.primary)
    second.task_chat.tick()
    assert (second.task_chat.task.lands, second.task_chat.task.auto_approve) == (True, True)
    assert (second.task_chat.task.objective, task_chat.standing) == ("Make it run fast", "cleared")
    assert "<earlier_conversation>" in context_of_next(second)


def test_a_chat_at_work_is_not_handed_over():
    agent = Agent(TaskChat(), records.make_chat().id)
    records.send(agent.chat)
    with refused("chat_busy"):
        hand_over(agent)
