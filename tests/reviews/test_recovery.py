"""Faults, pauses and stale decisions."""

import random

import pytest
from django.utils import timezone

from review_app.controller.pausing import worker_gone
from review_app.models import Job
from review_app.tools import calls
from sessions_app.actions import chats, fleet, leases, problems, workers
from sessions_app.actions.changes import in_lock_order
from sessions_app.actions.endings import Ending
from sessions_app.actions.rewinding import finish_rewind
from sessions_app.models import Chat, Worker
from sessions_app.providers import events
from sessions_app.rules.lease import LeaseLost
from sessions_app.web import regions
from tests.reviews.court import Agent
from tests.support import records
from tests.support.refusals import refused

DECIDE = "task_review_decision"


@pytest.fixture
def reviewer(court):
    court.activate().report()
    return court.reviewer.begin()


def test_a_retry_waits_for_its_delay_and_the_last_fault_pauses(court):
    court.set(review_fault_retry_delay_ms=60_000)
    reviewer = court.submit_plan().reviewer.begin()
    court.set(review_fault_retry_attempts=0)  # too late for this job
    reviewer.fail("API Error: 503")
    assert (court.job.state, court.task.due_at) == ("queued", court.job.due_at)
    court.let_pass(minutes=1)
    assert (court.job.state, court.job.attempts.count()) == ("running", 2)
    reviewer.begin().fail("API Error: 503")
    assert court.faults == [("provider", "retry"), ("provider", "none")]
    assert court.standing == "fault"
    with refused("not_allowed", "retry-review"):
        court.say("/task resume")


def test_the_old_reviewer_can_neither_decide_nor_be_doubled(court, reviewer):
    reviewer.read(*reviewer.brief.proof)
    old, decision = reviewer.claim, reviewer.brief.decision()
    court.job.attempts.update(deadline_at=timezone.now())
    assert reviewer.refused(DECIDE, **decision)["code"] == "deadline_passed"
    for _ in range(3):
        court.attend()
    assert (court.job.state, court.job.attempts.count()) == ("queued", 1)
    assert reviewer.refused(DECIDE, **decision)["code"] == "review_closed"
    court.tick()
    assert court.job.attempts.count() == 2
    with pytest.raises(LeaseLost):
        calls.call(old, DECIDE, decision)


def test_only_reads_that_reached_the_reviewer_survive_a_fault(court):
    got, lost = court.activate().report(work=lambda agent: (agent.run(), agent.run()))
    reviewer = court.reviewer.begin()
    reviewer.read(got)
    calls.call(reviewer.claim, "read_task_text", {"seq": lost})
    reviewer.fail("Request timed out")
    reviewer.begin().do("read_task_input")
    error = reviewer.refused(DECIDE, **reviewer.brief.decision(cited=[got, lost]))
    assert error["unread_seqs"] == [lost]
    reviewer.hear(events.ConversationCleared())
    assert reviewer.refused(DECIDE, **reviewer.brief.decision(cited=[got]))["unread_seqs"] == [got]


def test_supplements_and_corrections_are_counted_apart_and_never_extend_the_deadline(
    court, reviewer
):
    deadline = court.job.due_at
    reviewer.refused("read_task_text", seq=999)
    reviewer.read(*reviewer.brief.proof)  # a fix of its own counts as nothing
    reviewer.end()
    assert court.job.state == "repairing"
    reviewer.begin().refused("read_task_text", seq=999)
    call = reviewer.chat.last_seq
    reviewer.end()
    assert f"read_task_text (seq {call})" in reviewer.begin().told
    assert "no_such_event" in reviewer.told
    assert court.job.due_at == deadline
    reviewer.fail("429", "rate_limited")

    reviewer.begin().refused(DECIDE, verdict="pass")
    reviewer.end()
    reviewer.begin().refused("read_task_text", seq=999)
    reviewer.end()
    assert court.faults == [
        *[
            ("protocol_missing", "supplement"),
            ("evidence_read", "correction"),
            ("provider", "retry"),
        ],
        *[("decision_invalid", "supplement"), ("evidence_read", "none")],
    ]
    assert (court.job.verdict, court.nodes[0]) == ("", ("reviewing", 1))


def test_three_identical_refusals_fail_the_attempt(court, reviewer):
    for _ in range(3):
        reviewer.refused(DECIDE, **reviewer.brief.decision())
    court.tick()
    assert court.faults == [("decision_invalid", "none")]


def test_near_the_deadline_every_result_says_to_decide(court, reviewer):
    court.let_pass(minutes=7)
    assert "notice" not in reviewer.do("read_task_input")
    court.let_pass(minutes=1)
    assert DECIDE in reviewer.do("read_task_input")["notice"]
    assert DECIDE in reviewer.call("read_task_text", seq=999)["notice"]
    assert DECIDE in reviewer.call(DECIDE)["notice"]


def test_a_reviewer_that_uses_a_tool_of_its_own_judges_nothing(court, reviewer):
    reviewer.use(events.ToolCall("Read", "read", "/etc/passwd"))
    reviewer.read(*reviewer.brief.proof)
    assert reviewer.refused(DECIDE, **reviewer.brief.decision())["code"] == "outside_tool"
    court.tick()
    assert court.faults == [("permission", "none")]


@pytest.mark.parametrize(
    ("meanwhile", "standing"),
    [
        (lambda court: None, "active"),
        (lambda court: court.say("/task pause"), "recovered"),
        (lambda court: chats.stop_chat(court.asker, court.primary.id), "recovered"),
        (lambda court: worker_gone(court.worker.id), "recovered"),
        (lambda court: Job.objects.update(permit=None), "recovered"),
    ],
    ids=["nothing", "pause", "stop", "restart", "no permit"],
)
def test_after_recovery_work_goes_on_only_under_the_permit(court, reviewer, meanwhile, standing):
    reviewer.fail("Bad key", "signed_out")
    meanwhile(court)
    court.say("/task retry-review")
    court.review()
    assert (court.standing, court.nodes[0]) == (standing, ("passed", 1))
    assert len(court.waiting) == (standing == "active")


def test_the_user_may_want_to_resume_after_any_retry(court):
    court.set(resume_after_review_recovery=False, execution_approval="after_review")
    court.submit_plan().reviewer.begin().fail("Overloaded")
    court.review()
    assert (court.standing, court.task.plan_version, court.waiting) == ("recovered", 1, [])


def test_a_retry_with_another_reviewer_is_a_new_job(court, reviewer):
    reviewer.fail("Bad key", "signed_out")
    failed = court.job
    court.set(reviewer_model="codex, gpt-5.5")
    court.say("/task retry-review")
    assert (court.job.agent, court.job.options) == ("codex", {"model": "gpt-5.5"})
    assert court.job.scope["report"] == failed.scope["report"]
    court.review()
    assert (court.standing, Job.objects.get(id=failed.id).state) == ("active", "failed")


def test_a_pause_ends_the_reviewer_and_stops_the_clock(court, reviewer):
    court.let_pass(minutes=9)
    court.say("/task pause")
    assert (reviewer.chat.lease.released, court.task.due_at, court.job.due_at) == (True, None, None)
    court.let_pass(hours=5)
    court.say("/task resume")
    attempt = court.job.last_attempt()
    assert 0 < (attempt.deadline_at - attempt.started_at).total_seconds() <= 60
    assert (court.job.retries, court.faults) == (0, [])


def test_a_submitted_decision_waits_out_a_pause_and_is_applied_with_no_model(court, reviewer):
    reviewer.decide()
    court.tick()
    assert court.job.state == "submitted"
    worker_gone(court.worker.id)
    court.tick()
    assert (court.standing, court.nodes[0]) == ("restart", ("reviewing", 1))
    court.say("/task resume")
    assert (court.nodes[0], reviewer.chat.messages.count()) == (("passed", 1), 1)


def test_a_reviewer_that_talks_on_does_not_hold_up_its_decision(court, reviewer):
    reviewer.decide()
    court.let_pass(seconds=16)
    assert (court.job.state, reviewer.chat.lease.released) == ("applied", True)


def test_a_decision_made_stale_by_an_edit_changes_nothing_and_keeps_its_report(court, reviewer):
    job = reviewer.decide(finding="The whole report.").court.job
    court.say("/task edit Make it small")
    job.refresh_from_db()
    assert (job.state, job.finding, job.outcomes.count()) == ("stale", "The whole report.", 1)
    assert (court.standing, court.nodes) == ("planning", [])
    assert "The whole report." not in court.waiting[0]


def test_a_decision_that_no_longer_fits_pauses_and_is_submitted_again(court, reviewer):
    reviewer.decide()
    Job.objects.filter(id=court.job.id).update(scope=court.job.scope | {"attempt": 7})
    reviewer.end()
    assert (court.job.state, court.standing, court.nodes[0]) == ("stale", "stale", ("running", 1))
    court.say("/task resume")
    assert "Submit it again" in court.waiting[0]


def rewind(court, from_seq):
    chat = court.primary.chat
    arguments, result = {"prompt": "It", "from_seq": from_seq}, {"conversation": "copy"}
    finish_rewind(
        chat.worktree.jobs.create(kind="rewind", chat=chat, arguments=arguments, result=result)
    )


def test_a_rewind_voids_a_decision_that_waited_out_a_pause(court, reviewer):
    reviewer.decide()
    court.say("/task pause")
    rewind(court, court.job.scope["attempt_from"])
    assert (court.job.state, court.standing) == ("stale", "rewound")
    court.say("/task resume")
    assert court.nodes[0] == ("running", 1)


def test_a_task_whose_request_was_rewound_must_be_edited(court):
    court.submit_plan().review()
    rewind(court, 1)
    for command in ("resume", "approve"):
        with refused("not_allowed", "edit or clear"):
            court.say(f"/task {command}")
    court.say("/task edit Once more")
    assert court.submit_plan(objective="").standing == "reviewing"


@pytest.mark.parametrize(("edits", "standing"), [(False, "complete"), (True, "stale")])
def test_a_final_pass_waits_for_what_the_user_has_just_said(court, edits, standing):
    court.activate()
    for name in ("n1", "n2"):
        court.report(name)
        court.review()
    court.request_completion()
    court.say("Wait, use Redis")
    court.review()
    assert court.job.state == "submitted"
    if court.primary.begin() and edits:
        court.primary.use(events.ToolCall("Edit", "edit", "a.py"))
    court.primary.end()
    assert court.standing == standing


def test_a_retry_takes_up_a_longer_deadline(court, reviewer):
    reviewer.fail("Bad key", "signed_out")
    court.set(review_deadline_ms=3_600_000)
    court.say("/task retry-review")
    assert "You have 3600 seconds" in court.reviewer.begin().told


def test_parents_are_locked_before_their_reviewers(court, reviewer):
    others = [records.make_chat().id for _ in range(8)]
    order = in_lock_order(Chat.objects.all())
    assert (order[-2:], set(others) < set(order)) == (
        sorted(c.id for c in court.primary.chat.children.all()),
        True,
    )


@pytest.mark.parametrize("seed", range(4))
def test_whatever_happens_nothing_passes_unjudged_and_nothing_hangs(court, seed):
    dice, court.doubles_tasks = random.Random(seed), True
    court.activate()

    def work():
        task, agent = court.task, court.primary.begin()
        left = [node["id"] for node in task.nodes if node["state"] not in ("passed", "skipped")]
        if not left:
            agent.call("task_request_completion", evidence="Done.")
        elif dice.random() < 0.9:
            agent.call("task_start_node", node_id=left[0], attempt=1)
            agent.run()
            agent.call("task_report_node", node_id=left[0], attempt=1, evidence="Done.")
        agent.end() if dice.random() < 0.9 else agent.fail("Down")

    def review():
        reviewer = court.reviewer.begin()
        lost = Ending(if_in_turn=problems.worker_lost())
        dice.choice(
            [
                *[lambda: reviewer.decide().end()] * 4,
                lambda: reviewer.decide("revise").end(),
                lambda: reviewer.end(),
                lambda: reviewer.fail("503"),
                lambda: court.let_pass(minutes=11),
                lambda: (
                    reviewer.call(DECIDE, **reviewer.brief.decision(cited=[999])),
                    reviewer.end(),
                ),
                lambda: (reviewer.decide(), court.say("/task pause")),
                lambda: (worker_gone(court.worker.id), reviewer.exit(lost), court.tick()),
            ]
        )()

    for _ in range(200):
        if court.standing == "complete":
            break
        if court.task.phase == "paused":
            assert court.waiting == []
            assert not court.primary.chat.children.exclude(lease__state="released").exists()
            court.say("/task retry-review" if court.standing == "fault" else "/task resume")
        else:
            # Either would raise if nobody had been prompted, which is what a hang is.
            review() if court.task.open_job else work()
    task = court.task
    passes = task.jobs.filter(state="applied", verdict="pass").exclude(kind="progress")
    assert [job.kind for job in passes.order_by("created_at")] == ["plan", "node", "node", "final"]
    assert (
        task.events.filter(what="review_applied").count()
        == task.jobs.filter(state="applied").count()
    )
    assert court.primary.chat.children.count() == task.jobs.count()


def test_a_task_goes_on_after_its_worker_is_drained(court, reviewer):
    fleet.drain(court.worker)
    reviewer.decide().end()
    court.primary.obey()
    for chat in Chat.objects.exclude(lease__state="released"):
        Agent(court, chat.id).exit()
    assert workers.retire(court.worker.id)
    court.worker = records.make_worker()
    assert "data-unattended" not in regions.draw(court.primary.chat)["task"]
    court.report("n2")
    assert (court.task.pause_reason, court.task.worker) == ("", court.worker)


def test_a_full_worker_has_room_for_a_reviewer(court):
    Worker.objects.update(capacity=1)
    court.submit_plan()
    other = records.make_chat(court.primary.chat.worktree)
    records.send(other)
    assert leases.reserve(other.id, court.worker.id, "boot") is None
    court.review()
    assert court.job.state == "applied"
