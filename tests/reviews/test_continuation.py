"""When the primary gets its next turn, and when its work is looked at unasked."""

import pytest

from review_app.controller import continuation
from review_app.controller.pausing import worker_gone
from review_app.controller.reconciling import chats_to_reconcile
from sessions_app.actions.chats import controls
from sessions_app.providers import events
from tests.support import records


def test_a_review_starts_when_the_turn_ends_however_it_ends(task_chat):
    agent = task_chat.activate().primary.begin()
    agent.do("task_start_node", node_id="n1", attempt=1)
    review_id = agent.do("task_report_node", node_id="n1", attempt=1, evidence="Done.")["job_id"]
    task_chat.tick()
    assert (str(task_chat.latest_review.id), task_chat.latest_review.reviewer) == (review_id, None)
    afterwards = agent.run()
    agent.fail("Down")
    assert task_chat.reviewer.brief.commands == [afterwards]
    task_chat.review()
    assert (task_chat.nodes[0], task_chat.standing) == (("passed", 1), "agent_failed")


def test_the_users_message_goes_before_an_automatic_turn(task_chat):
    task_chat.activate().primary.begin()
    task_chat.say("Wait, first this")
    task_chat.primary.end()
    assert (task_chat.primary.begin().told, task_chat.waiting) == ("Wait, first this", [])
    task_chat.primary.end()
    assert len(task_chat.waiting) == 1
    assert not chats_to_reconcile()


def test_a_continuation_says_what_is_confirmed_and_what_comes_next(task_chat):
    seq = task_chat.activate().report()
    task_chat.review(finding="All three tests ran.")
    [told] = task_chat.waiting
    for words in ("Make it run fast", "All three tests ran.", f"cites seq {seq}.", "ran nothing"):
        assert words in told
    assert "Confirmed:\n- c1: It runs\nPending:\n- c2" in told
    assert 'Finish node "n2" (attempt 1), which has been started: Tune.' in told
    assert told.endswith("its review is the final one and judges every criterion.")


@pytest.mark.parametrize(
    ("interrupt", "standing"),
    [
        (lambda task_chat: task_chat.say("/task pause"), "user"),
        (lambda task_chat: task_chat.say("/task off"), "off"),
        (lambda task_chat: task_chat.say("/task clear"), "cleared"),
        (
            lambda task_chat: controls.stop_chat(task_chat.requester, task_chat.primary.id),
            "stopped",
        ),
        (
            lambda task_chat: controls.update_chat(
                task_chat.requester, task_chat.primary.id, archived=True
            ),
            "stopped",
        ),
        (lambda task_chat: worker_gone(task_chat.worker.id), "restart"),
    ],
    ids=["pause", "off", "clear", "stop", "archive", "restart"],
)
def test_any_pause_withdraws_the_queued_prompt(task_chat, interrupt, standing):
    task_chat.activate()
    answer = interrupt(task_chat)
    task_chat.tick()
    assert (task_chat.standing, task_chat.waiting) == (standing, [])
    assert not (isinstance(answer, dict) and answer.get("withdrawn"))


def test_a_pause_stops_an_automatic_turn_but_not_the_users_own(task_chat):
    task_chat.activate().primary.begin()
    task_chat.say("/task pause")
    assert task_chat.primary.hear().stop == "cancel"
    task_chat.say("A question")
    task_chat.primary.begin()
    task_chat.say("/task clear")
    assert task_chat.primary.hear().stop is None


def test_without_automatic_continuation_each_turn_is_asked_for(task_chat):
    task_chat.set(automatic_continuation=False)
    task_chat.activate().report()
    task_chat.review()
    assert (task_chat.standing, task_chat.waiting, task_chat.primary.chat.supervision) == (
        "active",
        [],
        "blocked",
    )
    task_chat.say("/task resume")
    assert len(task_chat.waiting) == 1


def test_an_agent_that_never_saw_our_tools_is_not_prompted_again(task_chat):
    task_chat.say("/task Make it run")
    task_chat.primary.begin(connects=False).end()
    assert (task_chat.standing, task_chat.latest_review) == ("no_tools", None)


def test_a_prompt_that_leads_to_no_turn_pauses(task_chat):
    task_chat.say("/task Make it run")
    message = records.hear(records.make_ready(task_chat.primary.chat)).message
    task_chat.primary.hear(events.Acknowledged(str(message.id)))
    task_chat.primary.end()
    assert task_chat.standing == "agent_failed"


def test_planning_that_learns_nothing_twice_in_a_row_pauses(task_chat):
    task_chat.say("/task Make it run")
    for facts, unknowns, standing in [
        (["It is Django"], ["Which version?"], "planning"),
        (["It is Django"], ["Which version?"], "planning"),
        ([], [], "planning"),
        (["It is Django"], [], "planning"),
        ([], ["Why?"], "no_progress"),
    ]:
        task_chat.primary.begin().run()
        task_chat.primary.end()
        task_chat.review(facts=facts, unknowns=unknowns, progress=True)
        assert (task_chat.latest_review.kind, task_chat.standing) == ("planning", standing)


@pytest.mark.parametrize("trigger", ["results", "errors", "time"])
def test_a_long_turn_is_observed_and_the_finding_steers_it(task_chat, trigger):
    agent = task_chat.activate().primary.begin()
    if trigger == "time":
        task_chat.let_pass(minutes=6)
    for _ in range({"results": 24, "errors": 3, "time": 1}[trigger]):
        task_chat.tick()
        assert task_chat.task.open_review is None
        agent.run(exit_code=1 if trigger == "errors" else None)
    task_chat.tick()
    assert (task_chat.latest_review.kind, task_chat.standing) == ("progress", "active")
    task_chat.review("revise", "That is the wrong file.")
    assert "That is the wrong file." in agent.hear().message.text
    assert (task_chat.task.open_review, task_chat.nodes) == (None, [("running", 1), ("pending", 1)])


def test_a_submission_overtakes_an_observation(task_chat):
    task_chat.set(observation_tool_calls=2)
    agent = task_chat.activate().primary.begin()
    agent.do("task_start_node", node_id="n1", attempt=1)
    agent.run()
    task_chat.tick()
    observer = task_chat.reviewer.begin()
    agent.do("task_report_node", node_id="n1", attempt=1, evidence="Done.")
    agent.end()
    assert (observer.chat.review.state, observer.chat.lease.released) == ("stale", True)
    assert (task_chat.latest_review.kind, task_chat.latest_review.state) == ("node", "running")


def test_turns_without_a_report_bring_a_review_and_mere_talk_ends_in_a_pause(task_chat):
    task_chat.activate()
    for _ in range(3):
        assert task_chat.task.open_review is None
        task_chat.primary.begin().end()
    task_chat.review()
    for _ in range(3):
        task_chat.primary.begin().end()
    assert (task_chat.latest_review.kind, task_chat.standing) == ("progress", "no_progress")


def test_with_only_required_reviews_such_turns_pause(task_chat):
    task_chat.set(progress_review_mode="required_only", observation_tool_calls=1)
    task_chat.activate()
    for _ in range(3):
        task_chat.primary.begin().run()
        task_chat.primary.end()
    assert (task_chat.latest_review.kind, task_chat.standing) == ("plan", "no_report")


def test_after_the_output_limit_it_goes_on_until_twice_nothing_came_of_it(task_chat):
    task_chat.activate()
    limit = events.Failure("provider_error", "Too long")
    for works, standing in [
        (False, "active"),
        (True, "active"),
        (False, "active"),
        (False, "output_limit"),
    ]:
        agent = task_chat.primary.begin()
        if works:
            agent.run()
        agent.end("failed", limit, cut_short=True)
        assert task_chat.standing == standing
    assert "hit the output limit" in agent.told


def test_a_paused_message_pauses_the_task_instead_of_stalling_it(task_chat):
    task_chat.activate().primary.begin()
    task_chat.say("One more thing")
    controls.stop_chat(task_chat.requester, task_chat.primary.id)
    task_chat.primary.obey()
    task_chat.say("/task resume")
    assert task_chat.standing == "held_message"


@pytest.mark.parametrize(("verdict", "standing"), [("revise", "revisions"), ("pass", "long_run")])
def test_a_busy_agent_that_gets_nowhere_is_paused(task_chat, monkeypatch, verdict, standing):
    monkeypatch.setattr(continuation, "MOST_TURNS", 5)
    monkeypatch.setattr(continuation, "TURNS_PER_NODE", 0)
    task_chat.set(max_automatic_rounds_without_report=1)
    task_chat.activate()
    for _ in range(10):
        if task_chat.standing == "active":
            task_chat.primary.begin().run(exit_code=1)
            task_chat.primary.end()
            task_chat.review(verdict)
    assert task_chat.standing == standing


def test_a_reviewer_that_needs_the_user_stops_the_turn_that_it_watched(task_chat):
    agent = task_chat.activate().primary.begin()
    for _ in range(3):
        agent.run(exit_code=1)
    task_chat.tick()
    task_chat.review("needs_user", "It is deleting data.")
    assert agent.hear().stop == "cancel"
    task_chat.say("Go on, but gently")
    agent.begin()
    task_chat.say("/task resume")
    for _ in range(3):
        agent.run(exit_code=1)
    task_chat.tick()
    assert task_chat.task.open_review.kind == "progress"
