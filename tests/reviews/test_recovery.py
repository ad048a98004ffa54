"""Faults, pauses and stale decisions."""

import random

import pytest
from django.utils import timezone

from review_app.controller.pausing import worker_gone
from review_app.models import Review
from review_app.tools import calls
from sessions_app.actions import workers
from sessions_app.actions.chats import controls
from sessions_app.actions.chats.rewinding import finish_rewind
from sessions_app.actions.provider import leases
from sessions_app.actions.provider.endings import Ending
from sessions_app.actions.transaction import in_lock_order
from sessions_app.models import Chat, Worker
from sessions_app.providers import events
from sessions_app.queries import problems
from sessions_app.rules.lease import LeaseLost
from sessions_app.web.chat import regions
from tests.reviews.task_chat import LONG, Agent
from tests.support import records
from tests.support.refusals import refused

DECIDE = "task_review_decision"


@pytest.fixture
def reviewer(task_chat):
    task_chat.activate().report()
    return task_chat.reviewer.begin()


def test_a_retry_waits_for_its_delay_and_the_last_fault_pauses(task_chat):
    task_chat.set(review_fault_retry_delay_ms=60_000)
    reviewer = task_chat.submit_plan().reviewer.begin()
    task_chat.set(review_fault_retry_attempts=0)  # too late for this job
    reviewer.fail("API Error: 503")
    assert (task_chat.latest_review.state, task_chat.task.due_at) == (
        "queued",
        task_chat.latest_review.due_at,
    )
    task_chat.let_pass(minutes=1)
    assert (task_chat.latest_review.state, task_chat.latest_review.attempts.count()) == (
        "running",
        2,
    )
    reviewer.begin().fail("API Error: 503")
    assert task_chat.faults == [("provider", "retry"), ("provider", "none")]
    assert task_chat.standing == "fault"
    with refused("not_allowed", "retry-review"):
        task_chat.say("/task resume")


def test_the_old_reviewer_can_neither_decide_nor_be_doubled(task_chat, reviewer):
    reviewer.read(*reviewer.brief.proof)
    old, decision = reviewer.claim, reviewer.brief.decision()
    task_chat.latest_review.attempts.update(deadline_at=timezone.now())
    assert reviewer.refused(DECIDE, **decision)["code"] == "deadline_passed"
    for _ in range(3):
        task_chat.reconcile()
    assert (task_chat.latest_review.state, task_chat.latest_review.attempts.count()) == (
        "queued",
        1,
    )
    assert reviewer.refused(DECIDE, **decision)["code"] == "review_closed"
    task_chat.tick()
    assert task_chat.latest_review.attempts.count() == 2
    with pytest.raises(LeaseLost):
        calls.call(old, DECIDE, decision)


def test_only_reads_that_reached_the_reviewer_survive_a_fault(task_chat):
    got, lost = task_chat.activate().report(
        work=lambda agent: (agent.run(output=LONG), agent.run(output=LONG))
    )
    reviewer = task_chat.reviewer.begin()
    reviewer.read(got)
    calls.call(reviewer.claim, "read_task_text", {"seq": lost})
    reviewer.fail("Request timed out")
    reviewer.begin().do("read_task_input")
    error = reviewer.refused(DECIDE, **reviewer.brief.decision(cited=[got, lost]))
    assert error["unread_seqs"] == [lost]
    reviewer.hear(events.ConversationCleared())
    assert reviewer.refused(DECIDE, **reviewer.brief.decision(cited=[got]))["unread_seqs"] == [got]


def test_supplements_and_corrections_are_counted_apart_and_never_extend_the_deadline(
    task_chat, reviewer
):
    deadline = task_chat.latest_review.due_at
    reviewer.refused("read_task_text", seq=999)
    reviewer.read(*reviewer.brief.proof)  # a fix of its own counts as nothing
    reviewer.end()
    assert task_chat.latest_review.state == "repairing"
    reviewer.begin().refused("read_task_text", seq=999)
    call = reviewer.chat.last_seq
    reviewer.end()
    assert f"read_task_text (seq {call})" in reviewer.begin().told
    assert "no_such_event" in reviewer.told
    assert task_chat.latest_review.due_at == deadline
    reviewer.fail("429", "rate_limited")

    reviewer.begin().refused(DECIDE, verdict="pass")
    reviewer.end()
    reviewer.begin().refused("read_task_text", seq=999)
    reviewer.end()
    assert task_chat.faults == [
        *[
            ("protocol_missing", "supplement"),
            ("evidence_read", "correction"),
            ("provider", "retry"),
        ],
        *[("decision_invalid", "supplement"), ("evidence_read", "none")],
    ]
    assert (task_chat.latest_review.verdict, task_chat.nodes[0]) == ("", ("reviewing", 1))


def test_three_identical_refusals_fail_the_attempt(task_chat, reviewer):
    for _ in range(3):
        reviewer.refused(DECIDE, **reviewer.brief.decision(cited=[999]))
    task_chat.tick()
    assert task_chat.faults == [("decision_invalid", "none")]


def test_near_the_deadline_every_result_says_to_decide(task_chat, reviewer):
    task_chat.let_pass(minutes=7)
    assert "notice" not in reviewer.do("read_task_input")
    task_chat.let_pass(minutes=1)
    assert DECIDE in reviewer.do("read_task_input")["notice"]
    assert DECIDE in reviewer.call("read_task_text", seq=999)["notice"]
    assert DECIDE in reviewer.call(DECIDE)["notice"]


def test_a_reviewer_that_uses_a_tool_of_its_own_judges_nothing(task_chat, reviewer):
    reviewer.use(events.ToolCall("Read", "read", "/etc/passwd"))
    reviewer.read(*reviewer.brief.proof)
    assert reviewer.refused(DECIDE, **reviewer.brief.decision())["code"] == "outside_tool"
    task_chat.tick()
    assert task_chat.faults == [("permission", "none")]


@pytest.mark.parametrize(
    ("meanwhile", "standing"),
    [
        (lambda task_chat: None, "active"),
        (lambda task_chat: task_chat.say("/task pause"), "recovered"),
        (
            lambda task_chat: controls.stop_chat(task_chat.requester, task_chat.primary.id),
            "recovered",
        ),
        (lambda task_chat: worker_gone(task_chat.worker.id), "recovered"),
        (lambda task_chat: Review.objects.update(permit=None), "recovered"),
    ],
    ids=["nothing", "pause", "stop", "restart", "no permit"],
)
def test_after_recovery_work_goes_on_only_under_the_permit(
    task_chat, reviewer, meanwhile, standing
):
    reviewer.fail("Bad key", "signed_out")
    meanwhile(task_chat)
    task_chat.say("/task retry-review")
    task_chat.review()
    assert (task_chat.standing, task_chat.nodes[0]) == (standing, ("passed", 1))
    assert len(task_chat.waiting) == (standing == "active")


def test_the_user_may_want_to_resume_after_any_retry(task_chat):
    task_chat.set(resume_after_review_recovery=False, execution_approval="after_review")
    task_chat.submit_plan().reviewer.begin().fail("Overloaded")
    task_chat.review()
    assert (task_chat.standing, task_chat.task.plan_version, task_chat.waiting) == (
        "recovered",
        1,
        [],
    )


def test_a_retry_with_another_reviewer_is_a_new_review(task_chat, reviewer):
    reviewer.fail("Bad key", "signed_out")
    failed = task_chat.latest_review
    task_chat.set(reviewer_model="codex, gpt-5.5")
    task_chat.say("/task retry-review")
    assert (task_chat.latest_review.agent, task_chat.latest_review.options) == (
        "codex",
        {"model": "gpt-5.5"},
    )
    assert task_chat.latest_review.scope["report"] == failed.scope["report"]
    task_chat.review()
    assert (task_chat.standing, Review.objects.get(id=failed.id).state) == ("active", "failed")


def test_a_pause_ends_the_reviewer_and_stops_the_clock(task_chat, reviewer):
    task_chat.let_pass(minutes=9)
    task_chat.say("/task pause")
    assert (
        reviewer.chat.lease.released,
        task_chat.task.due_at,
        task_chat.latest_review.due_at,
    ) == (
        True,
        None,
        None,
    )
    task_chat.let_pass(hours=5)
    task_chat.say("/task resume")
    attempt = task_chat.latest_review.last_attempt()
    assert 0 < (attempt.deadline_at - attempt.started_at).total_seconds() <= 60
    assert (task_chat.latest_review.retries, task_chat.faults) == (0, [])


def test_a_submitted_decision_waits_out_a_pause_and_is_applied_with_no_model(task_chat, reviewer):
    reviewer.decide()
    task_chat.tick()
    assert task_chat.latest_review.state == "submitted"
    worker_gone(task_chat.worker.id)
    task_chat.tick()
    assert (task_chat.standing, task_chat.nodes[0]) == ("restart", ("reviewing", 1))
    task_chat.say("/task resume")
    assert (task_chat.nodes[0], reviewer.chat.messages.count()) == (("passed", 1), 1)


def test_a_reviewer_that_talks_on_does_not_hold_up_its_decision(task_chat, reviewer):
    reviewer.decide()
    task_chat.let_pass(seconds=16)
    assert (task_chat.latest_review.state, reviewer.chat.lease.released) == ("applied", True)


def test_a_decision_made_stale_by_an_edit_changes_nothing_and_keeps_its_report(task_chat, reviewer):
    review = reviewer.decide(finding="The whole report.").task_chat.latest_review
    task_chat.say("/task edit Make it small")
    review.refresh_from_db()
    assert (review.state, review.finding, review.outcomes.count()) == (
        "stale",
        "The whole report.",
        1,
    )
    assert (task_chat.standing, task_chat.nodes) == ("planning", [])
    assert "The whole report." not in task_chat.waiting[0]


def test_a_decision_that_no_longer_fits_pauses_and_is_submitted_again(task_chat, reviewer):
    reviewer.decide()
    Review.objects.filter(id=task_chat.latest_review.id).update(
        scope=task_chat.latest_review.scope | {"attempt": 7}
    )
    reviewer.end()
    assert (task_chat.latest_review.state, task_chat.standing, task_chat.nodes[0]) == (
        "stale",
        "stale",
        ("running", 1),
    )
    task_chat.say("/task resume")
    assert "Submit it again" in task_chat.waiting[0]


def rewind(task_chat, from_seq):
    chat = task_chat.primary.chat
    arguments, result = {"prompt": "It", "from_seq": from_seq}, {"conversation": "copy"}
    finish_rewind(
        chat.worktree.jobs.create(kind="rewind", chat=chat, arguments=arguments, result=result)
    )


def test_a_rewind_voids_a_decision_that_waited_out_a_pause(task_chat, reviewer):
    reviewer.decide()
    task_chat.say("/task pause")
    rewind(task_chat, task_chat.latest_review.scope["attempt_from"])
    assert (task_chat.latest_review.state, task_chat.standing) == ("stale", "rewound")
    task_chat.say("/task resume")
    assert task_chat.nodes[0] == ("running", 1)


def test_a_task_whose_request_was_rewound_must_be_edited(task_chat):
    task_chat.submit_plan().review()
    rewind(task_chat, 1)
    for command in ("resume", "approve"):
        with refused("not_allowed", "edit or clear"):
            task_chat.say(f"/task {command}")
    task_chat.say("/task edit Once more")
    assert task_chat.submit_plan(objective="").standing == "reviewing"


@pytest.mark.parametrize(("edits", "standing"), [(False, "complete"), (True, "stale")])
def test_a_final_pass_waits_for_what_the_user_has_just_said(task_chat, edits, standing):
    task_chat.activate().report()
    task_chat.review()
    task_chat.report("n2")
    task_chat.say("Wait, use Redis")
    task_chat.review()
    assert task_chat.latest_review.state == "submitted"
    if task_chat.primary.begin() and edits:
        task_chat.primary.use(events.ToolCall("Edit", "edit", "a.py"))
    task_chat.primary.end()
    assert task_chat.standing == standing


def test_a_retry_takes_up_a_longer_deadline(task_chat, reviewer):
    reviewer.fail("Bad key", "signed_out")
    task_chat.set(review_deadline_ms=3_600_000)
    task_chat.say("/task retry-review")
    assert "You have 3600 seconds" in task_chat.reviewer.begin().told


def test_parents_are_locked_before_their_reviewers(task_chat, reviewer):
    others = [records.make_chat().id for _ in range(8)]
    order = in_lock_order(Chat.objects.all())
    assert (order[-2:], set(others) < set(order)) == (
        sorted(c.id for c in task_chat.primary.chat.children.all()),
        True,
    )


@pytest.mark.parametrize("seed", range(4))
def test_whatever_happens_nothing_passes_unjudged_and_nothing_hangs(task_chat, seed):
    dice, task_chat.doubles_tasks = random.Random(seed), True
    task_chat.activate()

    def work():
        task, agent = task_chat.task, task_chat.primary.begin()
        left = [node["id"] for node in task.nodes if node["state"] not in ("passed", "skipped")]
        if dice.random() < 0.9:
            agent.call("task_start_node", node_id=left[0], attempt=1)
            agent.run()
            agent.call("task_report_node", node_id=left[0], attempt=1, evidence="Done.")
        agent.end() if dice.random() < 0.9 else agent.fail("Down")

    def review():
        reviewer = task_chat.reviewer.begin()
        lost = Ending(if_in_turn=problems.worker_lost())
        dice.choice(
            [
                *[lambda: reviewer.decide().end()] * 4,
                lambda: reviewer.decide("revise").end(),
                lambda: reviewer.end(),
                lambda: reviewer.fail("503"),
                lambda: task_chat.let_pass(minutes=11),
                lambda: (
                    reviewer.call(DECIDE, **reviewer.brief.decision(cited=[999])),
                    reviewer.end(),
                ),
                lambda: (reviewer.decide(), task_chat.say("/task pause")),
                lambda: (worker_gone(task_chat.worker.id), reviewer.exit(lost), task_chat.tick()),
            ]
        )()

    for _ in range(200):
        if task_chat.standing == "complete":
            break
        if task_chat.task.phase == "paused":
            assert task_chat.waiting == []
            assert not task_chat.primary.chat.children.exclude(lease__state="released").exists()
            task_chat.say("/task retry-review" if task_chat.standing == "fault" else "/task resume")
        else:
            # Either would raise if nobody had been prompted, which is what a hang is.
            review() if task_chat.task.open_review else work()
    task = task_chat.task
    passes = task.reviews.filter(state="applied", verdict="pass").exclude(kind="progress")
    assert [review.kind for review in passes.order_by("created_at")] == [
        "plan",
        "node",
        "final",
    ]
    assert (
        task.events.filter(what="review_applied").count()
        == task.reviews.filter(state="applied").count()
    )
    assert task_chat.primary.chat.children.count() == task.reviews.count()


def test_a_task_goes_on_after_its_worker_is_drained(task_chat, reviewer):
    workers.drain(task_chat.worker)
    reviewer.decide().end()
    task_chat.primary.obey()
    for chat in Chat.objects.exclude(lease__state="released"):
        Agent(task_chat, chat.id).exit()
    assert workers.retire(task_chat.worker.id)
    task_chat.worker = records.make_worker()
    assert "data-no-worker" not in regions.draw(task_chat.primary.chat)["task"]
    task_chat.report("n2")
    assert (task_chat.task.pause_reason, task_chat.task.worker) == ("", task_chat.worker)


def test_a_full_worker_has_room_for_a_reviewer(task_chat):
    Worker.objects.update(capacity=1)
    task_chat.submit_plan()
    other = records.make_chat(task_chat.primary.chat.worktree)
    records.send(other)
    assert leases.reserve(other.id, task_chat.worker.id, "boot") is None
    task_chat.review()
    assert task_chat.latest_review.state == "applied"
