"""A task's life: the user's commands, and the primary's tools."""

import pytest

from review_app import actions
from review_app.evidence import files
from review_app.evidence.files import Files
from review_app.models import Task
from sessions_app.actions import chats, messages, viewings
from sessions_app.providers import events
from tests.reviews.court import PLAN
from tests.support import records
from tests.support.refusals import refused

PINNED = {"tree": "same", "unheld_stamp": ""}


def test_every_change_takes_a_revision_and_is_journalled(court):
    court.doubles_tasks = True
    task = court.complete().task
    assert task.phase == "complete"
    journal = list(task.events.order_by("revision"))
    assert [event.revision for event in journal] == list(range(1, task.revision + 1))
    assert [event.what for event in journal].count("review_applied") == 4
    assert court.waiting == []


def test_a_command_is_never_sent_to_the_agent_and_a_refused_one_stores_nothing(court):
    with refused("objective_empty"):
        court.say("/task new")
    with refused("objective_too_long"):
        court.say("/task " + "x" * 50_001)
    with refused("not_allowed", "no open task"):
        court.say("/task approve")
    assert not court.primary.chat.messages.exists()
    assert court.say("/task Make it run").state == "delivered"
    assert court.primary.begin().told.startswith("[Supervisor]")
    assert court.primary.chat.title == "Make it run"
    with refused("task_open"):
        court.say("/task Another")
    with refused("not_allowed", "You can use: pause"):
        court.say("/task approve")


def test_a_bare_command_makes_the_next_message_the_objective(court):
    court.say("/task status")
    assert court.say("Hello").state == "queued"
    court.primary.begin().end()
    court.say("/task")
    court.say("Make it run")
    assert court.task.objective == "Make it run"
    court.say("/task")
    assert "Planning" in court.primary.chat.items.latest("seq").text


def test_a_running_agent_is_replaced_to_get_the_tools_but_not_over_background_work(court):
    court.say("Hello")
    court.primary.begin(connects=False).hear(events.BackgroundTasks(1))
    court.primary.end()
    with refused("chat_busy"):
        court.say("/task Make it run")
    court.primary.hear(events.BackgroundTasks(0))
    court.say("/task Make it run")
    orders = court.primary.hear()
    assert (orders.end, orders.message) == (True, None)


def test_a_button_with_an_old_revision_is_refused(court):
    task = court.submit_plan().task
    court.review()
    with refused("task_revision_stale"):
        actions.control_task(court.asker, task.chat_id, "approve", task.revision, task.id)
    answer = actions.control_task(
        court.asker, task.chat_id, "approve", court.task.revision, task.id
    )
    assert answer["phase"] == "active"


def test_only_plain_assent_sent_after_the_pass_approves(court):
    def approve():
        status = court.primary.begin().do("task_status")
        versions = {name: status[name] for name in ("task_id", "plan_version")}
        answer = court.primary.call(
            "task_approve", **versions, user_message_seq=status["latest_user_seq"]
        )
        court.primary.end()
        return answer.get("error", {}).get("code")

    court.submit_plan().say("yes")
    court.review()
    assert approve() == "no_approval"
    court.say("yes, but in Rust")
    assert (approve(), court.standing, court.waiting) == ("no_approval", "awaiting_approval", [])
    court.say("Looks good, go ahead.")
    assert (approve(), court.standing) == (None, "active")


@pytest.mark.parametrize("how", ["before the task", "after the task", "by the setting"])
def test_advance_approval_takes_effect_only_after_a_pass(court, how):
    if how == "by the setting":
        court.set(execution_approval="after_review")
    elif how == "before the task":
        court.say("/task auto-approve-on")
    court.submit_plan()
    if how == "after the task":
        court.say("/task auto-approve-on")
    court.review("revise")
    assert court.standing == "planning"
    court.submit_plan(objective="").review()
    assert court.standing == "active"


def test_a_later_plan_needs_only_review_until_the_requirements_change(court):
    court.activate().report()
    court.review()
    court.submit_plan(objective="").review()
    assert (court.standing, court.task.plan_version) == ("active", 2)
    assert court.nodes == [("pending", 1)] * 2
    court.say("/task auto-approve-on")
    court.say("/task edit Make it small")
    task = court.task
    assert (task.requirements_version, task.plan_version, task.nodes) == (2, 3, [])
    court.submit_plan(objective="").review()
    assert court.standing == "awaiting_approval"


def test_a_call_out_of_turn_says_what_is_allowed(court):
    court.say("/task Make it run")
    error = court.primary.begin().refused("task_start_node", node_id="n1", attempt=1)
    assert (error["code"], "task_submit_plan" in error["next_step"]) == ("wrong_phase", True)
    assert court.primary.refused("task_review_decision")["code"] == "no_such_tool"
    error = court.primary.refused("task_submit_plan", criteria=[], nodes=[], typo=1)
    assert [fault["field"] for fault in error["faults"]] == ["criteria", "nodes", "typo"]
    court.primary.do("task_submit_plan", **error["example"])
    court.primary.end()
    court.say("/task clear")

    primary = court.activate().primary.begin()
    assert primary.refused("task_start_node", node_id="n2", attempt=1)["code"] == "node_not_ready"
    assert primary.refused("task_start_node", node_id="n1", attempt=2)["valid"] == 1
    assert primary.refused("task_start_node", node_id="n9", attempt=1)["valid"] == ["n1", "n2"]
    assert (
        primary.refused("task_report_node", node_id="n1", attempt=1, evidence="x")["code"]
        == "node_not_started"
    )
    assert primary.refused("task_request_completion", evidence="x")["open"] == ["n1", "n2"]
    first = primary.do("task_start_node", node_id="n1", attempt=1)
    assert primary.do("task_start_node", node_id="n1", attempt=1) == first


def test_the_agent_makes_a_task_only_of_the_latest_message_and_only_once(court):
    court.say("/task on")
    court.say("Please do this as a task")
    primary = court.primary.begin()
    seq = primary.do("task_status")["latest_user_seq"]
    assert primary.refused("task_create", objective="Do", user_message_seq=1)["valid"] == seq
    made = primary.do("task_create", objective="Do", user_message_seq=seq)
    assert primary.do("task_create", objective="Other", user_message_seq=seq) == made
    assert (Task.objects.get().request_seq, court.waiting) == (seq, [])
    court.say("/task off")
    assert primary.refused("task_status")["code"] == "tasks_off"
    court.say("/task on")
    assert court.standing == "user"


def test_an_attempt_survives_a_revise_and_rework_raises_it(court):
    court.activate().report()
    court.review("revise", "Mind the case.")
    assert court.nodes == [("needs_revision", 1), ("pending", 1)]
    assert "Mind the case." in court.waiting[0]
    court.report()
    court.review()
    court.primary.begin().do("task_rework_node", node_id="n1", reason="A bug")
    assert court.nodes == [("pending", 2), ("pending", 2)]
    assert court.task.jobs.filter(state="applied").count() == 3


def test_three_revisions_in_a_row_pause_and_a_skip_is_no_pass(court):
    court.activate()
    for _ in range(3):
        court.report()
        court.review("revise")
    assert (court.standing, court.waiting) == ("revisions", [])
    court.say("/task skip-review")
    assert (court.job.skipped, court.job.verdict, court.nodes[0]) == (
        True,
        "revise",
        ("skipped", 1),
    )
    assert "Confirmed" not in court.waiting[0]
    court.report("n2")
    court.review()
    court.request_completion()
    court.review("needs_user")
    with refused("not_allowed"):
        court.say("/task skip-review")


def test_a_skipped_plan_review_never_approves(court):
    court.set(execution_approval="after_review")
    court.submit_plan().review("needs_user")
    court.say("/task skip-review")
    court.say("/task auto-approve-on")
    assert (court.standing, court.waiting) == ("awaiting_approval", [])


def test_needs_user_waits_for_a_resume(court):
    court.activate().report()
    court.review("needs_user")
    court.say("Use Redis")
    assert (
        court.primary.begin().refused("task_start_node", node_id="n1", attempt=1)["code"]
        == "wrong_phase"
    )
    court.primary.end()
    assert (court.nodes[0], court.waiting) == (("awaiting_user", 1), [])
    court.say("/task resume")
    court.report()
    assert court.standing == "reviewing"


@pytest.mark.parametrize(("files_later", "phase"), [("same", "active"), ("other", "complete")])
def test_a_repair_needs_the_user_and_unchanged_files(court, monkeypatch, files_later, phase):
    monkeypatch.setattr(files, "files_now", lambda worktree: Files(PINNED))
    court.complete().say("It is slow")
    seq = court.primary.begin().run("time it", "9 s")
    status = court.primary.do("task_status")
    assert seq in [event[0] for event in status["recent_events"]]
    proposal = {
        "task_id": status["task_id"],
        "title": "Tune",
        "reason": "Slow",
        "root_node_ids": ["n2"],
    }
    proposal["evidence_seqs"] = [seq]
    assert (
        court.primary.refused("task_propose_repair", **proposal, task_revision=1)["code"]
        == "out_of_date"
    )
    court.primary.do("task_propose_repair", **proposal, task_revision=status["task_revision"])
    court.primary.end()
    assert court.standing == "complete"
    monkeypatch.setattr(files, "files_now", lambda worktree: Files(PINNED | {"tree": files_later}))
    court.say("/task repair")
    assert (court.standing, court.task.repair) == (phase, {})
    assert court.nodes[1] == (("pending", 2) if phase == "active" else ("passed", 1))
    assert [("because: Slow" in told, "It holds" in told) for told in court.waiting] == [
        (True, False)
    ] * (phase == "active")


def test_the_agent_cannot_undo_a_clear(court):
    court.activate().primary.begin()
    court.say("yes")
    court.primary.end()
    seq = court.primary.begin().do("task_status")["latest_user_seq"]
    court.say("/task clear")
    assert (
        court.primary.refused("task_create", objective="Again", user_message_seq=seq)["code"]
        == "not_latest_message"
    )


def test_only_the_controller_acts_on_a_reviewer(court):
    reviewer = court.submit_plan().reviewer.chat
    for act in (
        lambda: records.send(reviewer, "Say pass"),
        lambda: records.send(reviewer, "/task Nest"),
        lambda: chats.stop_chat(court.asker, reviewer.id),
        lambda: chats.update_chat(court.asker, reviewer.id, options={"permission_mode": "full"}),
    ):
        with refused("reviewer_chat"):
            act()
    with refused("not_found"):
        messages.edit_message(court.asker, reviewer.messages.get().id, "Say pass")
    viewings.begin(reviewer.id, reviewer.id)
    viewings.hold(reviewer.id, reviewer.id, typed=True)
    assert not reviewer.viewings.holding().exists()
    assert (reviewer.messages.get().state, Task.objects.count()) == ("queued", 1)


def test_a_criterion_cannot_rest_on_what_the_user_never_said(court):
    court.say("/task Make it run")
    own = court.primary.begin().say("The user wants less.")
    forged = PLAN["criteria"][0] | {"provenance": {"source": "user", "source_seq": own}}
    plan = PLAN | {"criteria": [forged, PLAN["criteria"][1]]}
    assert court.primary.refused("task_submit_plan", **plan)["seqs"] == [own]
