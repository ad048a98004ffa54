"""When the primary gets its next turn, and when its work is looked at unasked."""

import pytest

from review_app.controller import continuation
from review_app.controller.attending import owed_tasks
from review_app.controller.pausing import worker_gone
from sessions_app.actions import chats
from sessions_app.providers import events
from tests.support import records


def test_a_review_starts_when_the_turn_ends_however_it_ends(court):
    agent = court.activate().primary.begin()
    agent.do("task_start_node", node_id="n1", attempt=1)
    job_id = agent.do("task_report_node", node_id="n1", attempt=1, evidence="Done.")["job_id"]
    court.tick()
    assert (str(court.job.id), court.job.reviewer) == (job_id, None)
    afterwards = agent.run()
    agent.fail("Down")
    assert court.reviewer.brief.commands == [afterwards]
    court.review()
    assert (court.nodes[0], court.standing) == (("passed", 1), "agent_failed")


def test_the_users_message_goes_before_an_automatic_turn(court):
    court.activate().primary.begin()
    court.say("Wait, first this")
    court.primary.end()
    assert (court.primary.begin().told, court.waiting) == ("Wait, first this", [])
    court.primary.end()
    assert len(court.waiting) == 1
    assert not owed_tasks().exists()


def test_a_continuation_says_what_is_confirmed_and_what_comes_next(court):
    seq = court.activate().report()
    court.review(finding="All three tests ran.")
    [told] = court.waiting
    for words in ("Make it run fast", "All three tests ran.", f"cites seq {seq}.", "ran nothing"):
        assert words in told
    assert "Confirmed:\n- c1: It runs\nPending:\n- c2" in told
    assert told.endswith('- "n2" (attempt 1): Tune.')


@pytest.mark.parametrize(
    ("interrupt", "standing"),
    [
        (lambda court: court.say("/task pause"), "user"),
        (lambda court: court.say("/task off"), "off"),
        (lambda court: court.say("/task clear"), "cleared"),
        (lambda court: chats.stop_chat(court.asker, court.primary.id), "stopped"),
        (lambda court: chats.update_chat(court.asker, court.primary.id, archived=True), "stopped"),
        (lambda court: worker_gone(court.worker.id), "restart"),
    ],
    ids=["pause", "off", "clear", "stop", "archive", "restart"],
)
def test_any_pause_withdraws_the_queued_prompt(court, interrupt, standing):
    court.activate()
    answer = interrupt(court)
    court.tick()
    assert (court.standing, court.waiting) == (standing, [])
    assert not (isinstance(answer, dict) and answer.get("withdrawn"))


def test_a_pause_stops_an_automatic_turn_but_not_the_users_own(court):
    court.activate().primary.begin()
    court.say("/task pause")
    assert court.primary.hear().stop == "cancel"
    court.say("A question")
    court.primary.begin()
    court.say("/task clear")
    assert court.primary.hear().stop is None


def test_without_automatic_continuation_each_turn_is_asked_for(court):
    court.set(automatic_continuation=False)
    court.activate().report()
    court.review()
    assert (court.standing, court.waiting, court.primary.chat.supervision) == (
        "active",
        [],
        "blocked",
    )
    court.say("/task resume")
    assert len(court.waiting) == 1


def test_an_agent_that_never_saw_our_tools_is_not_prompted_again(court):
    court.say("/task Make it run")
    court.primary.begin(connects=False).end()
    assert (court.standing, court.job) == ("no_tools", None)


def test_a_prompt_that_leads_to_no_turn_pauses(court):
    court.say("/task Make it run")
    message = records.hear(records.make_ready(court.primary.chat)).message
    court.primary.hear(events.Acknowledged(str(message.id)))
    court.primary.end()
    assert court.standing == "agent_failed"


def test_planning_that_learns_nothing_twice_in_a_row_pauses(court):
    court.say("/task Make it run")
    for facts, unknowns, standing in [
        (["It is Django"], ["Which version?"], "planning"),
        (["It is Django"], ["Which version?"], "planning"),
        ([], [], "planning"),
        (["It is Django"], [], "planning"),
        ([], ["Why?"], "no_progress"),
    ]:
        court.primary.begin().run()
        court.primary.end()
        court.review(facts=facts, unknowns=unknowns, progress=True)
        assert (court.job.kind, court.standing) == ("planning", standing)


@pytest.mark.parametrize("trigger", ["results", "errors", "time"])
def test_a_long_turn_is_observed_and_the_finding_steers_it(court, trigger):
    agent = court.activate().primary.begin()
    if trigger == "time":
        court.let_pass(minutes=6)
    for _ in range({"results": 24, "errors": 3, "time": 1}[trigger]):
        court.tick()
        assert court.task.open_job is None
        agent.run(exit_code=1 if trigger == "errors" else None)
    court.tick()
    assert (court.job.kind, court.standing) == ("progress", "active")
    court.review("revise", "That is the wrong file.")
    assert "That is the wrong file." in agent.hear().message.text
    assert (court.task.open_job, court.nodes) == (None, [("pending", 1)] * 2)


def test_a_submission_overtakes_an_observation(court):
    court.set(observation_tool_calls=2)
    agent = court.activate().primary.begin()
    agent.do("task_start_node", node_id="n1", attempt=1)
    agent.run()
    court.tick()
    observer = court.reviewer.begin()
    agent.do("task_report_node", node_id="n1", attempt=1, evidence="Done.")
    agent.end()
    assert (observer.chat.job.state, observer.chat.lease.released) == ("stale", True)
    assert (court.job.kind, court.job.state) == ("node", "running")


def test_turns_without_a_report_bring_a_review_and_mere_talk_ends_in_a_pause(court):
    court.activate()
    for _ in range(3):
        assert court.task.open_job is None
        court.primary.begin().end()
    court.review()
    for _ in range(3):
        court.primary.begin().end()
    assert (court.job.kind, court.standing) == ("progress", "no_progress")


def test_with_only_required_reviews_such_turns_pause(court):
    court.set(progress_review_mode="required_only", observation_tool_calls=1)
    court.activate()
    for _ in range(3):
        court.primary.begin().run()
        court.primary.end()
    assert (court.job.kind, court.standing) == ("plan", "no_report")


def test_after_the_output_limit_it_goes_on_until_twice_nothing_came_of_it(court):
    court.activate()
    limit = events.Failure("provider_error", "Too long")
    for works, standing in [
        (False, "active"),
        (True, "active"),
        (False, "active"),
        (False, "output_limit"),
    ]:
        agent = court.primary.begin()
        if works:
            agent.run()
        agent.end("failed", limit, cut_short=True)
        assert court.standing == standing
    assert "hit the output limit" in agent.told


def test_a_paused_message_pauses_the_task_instead_of_stalling_it(court):
    court.activate().primary.begin()
    court.say("One more thing")
    chats.stop_chat(court.asker, court.primary.id)
    court.primary.obey()
    court.say("/task resume")
    assert court.standing == "held_message"


@pytest.mark.parametrize(("verdict", "standing"), [("revise", "revisions"), ("pass", "long_run")])
def test_a_busy_agent_that_gets_nowhere_is_paused(court, monkeypatch, verdict, standing):
    monkeypatch.setattr(continuation, "MOST_TURNS", 5)
    monkeypatch.setattr(continuation, "TURNS_PER_NODE", 0)
    court.set(max_automatic_rounds_without_report=1)
    court.activate()
    for _ in range(10):
        if court.standing == "active":
            court.primary.begin().run(exit_code=1)
            court.primary.end()
            court.review(verdict)
    assert court.standing == standing


def test_a_reviewer_that_needs_the_user_stops_the_turn_that_it_watched(court):
    agent = court.activate().primary.begin()
    for _ in range(3):
        agent.run(exit_code=1)
    court.tick()
    court.review("needs_user", "It is deleting data.")
    assert agent.hear().stop == "cancel"
    court.say("Go on, but gently")
    agent.begin()
    court.say("/task resume")
    for _ in range(3):
        agent.run(exit_code=1)
    court.tick()
    assert court.task.open_job.kind == "progress"
