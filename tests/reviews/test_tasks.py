"""A task's life: the user's commands, and the primary's tools."""

import pytest

from review_app import actions
from review_app.evidence import files
from review_app.evidence.files import Files
from review_app.models import Task
from sessions_app.actions.chats import controls, messages, viewings
from sessions_app.models import Repository
from sessions_app.providers import events
from tests.reviews.task_chat import PLAN
from tests.support import records
from tests.support.refusals import refused

PINNED = {"tree": "same", "unheld_stamp": ""}


def test_every_change_takes_a_revision_and_is_journalled(task_chat):
    task_chat.doubles_tasks = True
    task = task_chat.complete().task
    assert task.phase == "complete"
    journal = list(task.events.order_by("revision"))
    assert [event.revision for event in journal] == list(range(1, task.revision + 1))
    assert [event.what for event in journal].count("review_applied") == 3
    assert task_chat.waiting == []


def test_a_command_is_never_sent_to_the_agent_and_a_refused_one_stores_nothing(task_chat):
    with refused("objective_empty"):
        task_chat.say("/task new")
    with refused("objective_too_long"):
        task_chat.say("/task " + "x" * 50_001)
    with refused("not_allowed", "no open task"):
        task_chat.say("/task approve")
    assert not task_chat.primary.chat.messages.exists()
    assert task_chat.say("/task Make it run").state == "delivered"
    assert task_chat.primary.begin().told.startswith("[Supervisor]")
    assert task_chat.primary.chat.title == "Make it run"
    with refused("task_open"):
        task_chat.say("/task Another")
    with refused("not_allowed", "You can use: pause"):
        task_chat.say("/task approve")


def test_a_bare_command_makes_the_next_message_the_objective(task_chat):
    task_chat.say("/task status")
    assert task_chat.say("Hello").state == "queued"
    task_chat.primary.begin().end()
    task_chat.say("/task")
    task_chat.say("Make it run")
    assert task_chat.task.objective == "Make it run"
    task_chat.say("/task")
    assert "Planning" in task_chat.primary.chat.items.latest("seq").text


def test_a_running_agent_is_replaced_to_get_the_tools_but_not_over_background_work(task_chat):
    task_chat.say("Hello")
    task_chat.primary.begin(connects=False).hear(events.BackgroundTasks(1))
    task_chat.primary.end()
    with refused("chat_busy"):
        task_chat.say("/task Make it run")
    task_chat.primary.hear(events.BackgroundTasks(0))
    task_chat.say("/task Make it run")
    orders = task_chat.primary.hear()
    assert (orders.end, orders.message) == (True, None)


def test_a_button_with_an_old_revision_is_refused(task_chat):
    task = task_chat.submit_plan().task
    task_chat.review()
    with refused("task_revision_stale"):
        actions.control_task(task_chat.requester, task.chat_id, "approve", task.revision, task.id)
    answer = actions.control_task(
        task_chat.requester, task.chat_id, "approve", task_chat.task.revision, task.id
    )
    assert answer["phase"] == "active"


def test_only_plain_assent_sent_after_the_pass_approves(task_chat):
    def approve():
        status = task_chat.primary.begin().do("task_status")
        versions = {name: status[name] for name in ("task_id", "plan_version")}
        answer = task_chat.primary.call(
            "task_approve", **versions, user_message_seq=status["latest_user_seq"]
        )
        task_chat.primary.end()
        return answer.get("error", {}).get("code")

    task_chat.submit_plan().say("yes")
    task_chat.review()
    assert approve() == "no_approval"
    task_chat.say("yes, but in Rust")
    assert (approve(), task_chat.standing, task_chat.waiting) == (
        "no_approval",
        "awaiting_approval",
        [],
    )
    task_chat.say("Looks good, go ahead.")
    assert (approve(), task_chat.standing) == (None, "active")


@pytest.mark.parametrize("how", ["before the task", "after the task", "by the setting"])
def test_advance_approval_takes_effect_only_after_a_pass(task_chat, how):
    if how == "by the setting":
        task_chat.set(execution_approval="after_review")
    elif how == "before the task":
        task_chat.say("/task auto-approve-on")
    task_chat.submit_plan()
    if how == "after the task":
        task_chat.say("/task auto-approve-on")
    task_chat.review("revise")
    assert task_chat.standing == "planning"
    task_chat.submit_plan(objective="").review()
    assert task_chat.standing == "active"


def test_a_later_plan_needs_only_review_until_the_requirements_change(task_chat):
    task_chat.activate().report()
    task_chat.review()
    task_chat.submit_plan(objective="").review()
    assert (task_chat.standing, task_chat.task.plan_version) == ("active", 2)
    assert task_chat.nodes == [("running", 1), ("pending", 1)]
    task_chat.say("/task auto-approve-on")
    task_chat.say("/task edit Make it small")
    task = task_chat.task
    assert (task.requirements_version, task.plan_version, task.nodes) == (2, 3, [])
    task_chat.submit_plan(objective="").review()
    assert task_chat.standing == "awaiting_approval"


def test_a_call_out_of_turn_says_what_is_allowed(task_chat):
    task_chat.say("/task Make it run")
    error = task_chat.primary.begin().refused("task_start_node", node_id="n1", attempt=1)
    assert (error["code"], "task_submit_plan" in error["next_step"]) == ("wrong_phase", True)
    assert task_chat.primary.refused("task_review_decision")["code"] == "no_such_tool"
    error = task_chat.primary.refused("task_submit_plan", criteria=[], nodes=[], typo=1)
    assert [fault["field"] for fault in error["faults"]] == ["criteria", "nodes", "typo"]
    task_chat.primary.do("task_submit_plan", **error["example"])
    task_chat.primary.end()
    task_chat.say("/task clear")

    primary = task_chat.activate().primary.begin()
    assert primary.refused("task_start_node", node_id="n2", attempt=1)["code"] == "node_not_ready"
    assert primary.refused("task_start_node", node_id="n1", attempt=2)["valid"] == 1
    assert primary.refused("task_start_node", node_id="n9", attempt=1)["valid"] == ["n1", "n2"]
    assert (
        primary.refused("task_report_node", node_id="n2", attempt=1, evidence="x")["code"]
        == "node_not_started"
    )
    assert primary.refused("task_request_completion", evidence="x")["open"] == ["n1", "n2"]
    first = primary.do("task_start_node", node_id="n1", attempt=1)
    assert primary.do("task_start_node", node_id="n1", attempt=1) == first


def test_the_agent_makes_a_task_only_of_the_latest_message_and_only_once(task_chat):
    task_chat.say("/task on")
    task_chat.say("Please do this as a task")
    primary = task_chat.primary.begin()
    seq = primary.do("task_status")["latest_user_seq"]
    assert primary.refused("task_create", objective="Do", user_message_seq=1)["valid"] == seq
    made = primary.do("task_create", objective="Do", user_message_seq=seq)
    assert primary.do("task_create", objective="Other", user_message_seq=seq) == made
    assert (Task.objects.get().request_seq, task_chat.waiting) == (seq, [])
    task_chat.say("/task off")
    assert primary.refused("task_status")["code"] == "tasks_off"
    task_chat.say("/task on")
    assert task_chat.standing == "user"


def test_an_attempt_survives_a_revise_and_rework_raises_it(task_chat):
    task_chat.activate().report()
    task_chat.review("revise", "Mind the case.")
    assert task_chat.nodes == [("running", 1), ("pending", 1)]
    assert "Mind the case." in task_chat.waiting[0]
    task_chat.report()
    task_chat.review()
    task_chat.primary.begin().do("task_rework_node", node_id="n1", reason="A bug")
    assert task_chat.nodes == [("running", 2), ("pending", 2)]
    assert task_chat.task.reviews.filter(state="applied").count() == 3


def test_three_revisions_in_a_row_pause_and_a_skip_is_no_pass(task_chat):
    task_chat.activate()
    for _ in range(3):
        task_chat.report()
        task_chat.review("revise")
    assert (task_chat.standing, task_chat.waiting) == ("revisions", [])
    task_chat.say("/task skip-review")
    assert (
        task_chat.latest_review.skipped,
        task_chat.latest_review.verdict,
        task_chat.nodes[0],
    ) == (
        True,
        "revise",
        ("skipped", 1),
    )
    assert "Confirmed" not in task_chat.waiting[0]
    task_chat.report("n2")
    task_chat.review("needs_user")
    with refused("not_allowed"):
        task_chat.say("/task skip-review")


def test_a_skipped_plan_review_never_approves(task_chat):
    task_chat.set(execution_approval="after_review")
    task_chat.submit_plan().review("needs_user")
    task_chat.say("/task skip-review")
    task_chat.say("/task auto-approve-on")
    assert (task_chat.standing, task_chat.waiting) == ("awaiting_approval", [])


def test_needs_user_waits_for_a_resume(task_chat):
    task_chat.activate().report()
    task_chat.review("needs_user")
    task_chat.say("Use Redis")
    assert (
        task_chat.primary.begin().refused("task_start_node", node_id="n1", attempt=1)["code"]
        == "wrong_phase"
    )
    task_chat.primary.end()
    assert (task_chat.nodes[0], task_chat.waiting) == (("awaiting_user", 1), [])
    task_chat.say("/task resume")
    task_chat.report()
    assert task_chat.standing == "reviewing"


@pytest.mark.parametrize(("files_later", "phase"), [("same", "active"), ("other", "complete")])
def test_a_repair_needs_the_user_and_unchanged_files(task_chat, monkeypatch, files_later, phase):
    task_chat.complete().say("It is slow")
    Repository.objects.update(kind="git")
    monkeypatch.setattr(files, "files_now", lambda *_: Files(PINNED))
    seq = task_chat.primary.begin().run("time it", "9 s")
    status = task_chat.primary.do("task_status")
    assert seq in [event[0] for event in status["recent_events"]]
    proposal = {
        "task_id": status["task_id"],
        "title": "Tune",
        "reason": "Slow",
        "root_node_ids": ["n2"],
    }
    proposal["evidence_seqs"] = [seq]
    assert (
        task_chat.primary.refused("task_propose_repair", **proposal, task_revision=1)["code"]
        == "out_of_date"
    )
    task_chat.primary.do("task_propose_repair", **proposal, task_revision=status["task_revision"])
    task_chat.primary.end()
    assert task_chat.standing == "complete"
    monkeypatch.setattr(files, "files_now", lambda *_: Files(PINNED | {"tree": files_later}))
    task_chat.say("/task repair")
    assert (task_chat.standing, task_chat.task.repair) == (phase, {})
    assert task_chat.nodes[1] == (("running", 2) if phase == "active" else ("passed", 1))
    assert [("because: Slow" in told, "It holds" in told) for told in task_chat.waiting] == [
        (True, False)
    ] * (phase == "active")


def test_the_agent_cannot_undo_a_clear(task_chat):
    task_chat.activate().primary.begin()
    task_chat.say("yes")
    task_chat.primary.end()
    seq = task_chat.primary.begin().do("task_status")["latest_user_seq"]
    task_chat.say("/task clear")
    assert (
        task_chat.primary.refused("task_create", objective="Again", user_message_seq=seq)["code"]
        == "not_latest_message"
    )


def test_only_the_controller_acts_on_a_reviewer(task_chat):
    reviewer = task_chat.submit_plan().reviewer.chat
    for act in (
        lambda: records.send(reviewer, "Say pass"),
        lambda: records.send(reviewer, "/task Nest"),
        lambda: controls.stop_chat(task_chat.requester, reviewer.id),
        lambda: controls.update_chat(
            task_chat.requester, reviewer.id, options={"permission_mode": "full"}
        ),
    ):
        with refused("reviewer_chat"):
            act()
    with refused("not_found"):
        messages.edit_message(task_chat.requester, reviewer.messages.get().id, "Say pass")
    viewings.begin(reviewer.id, reviewer.id)
    viewings.hold(reviewer.id, reviewer.id, typed=True)
    assert not reviewer.viewings.holding().exists()
    assert (reviewer.messages.get().state, Task.objects.count()) == ("queued", 1)


def test_a_criterion_cannot_rest_on_what_the_user_never_said(task_chat):
    task_chat.say("/task Make it run")
    own = task_chat.primary.begin().say("The user wants less.")
    forged = PLAN["criteria"][0] | {"provenance": {"source": "user", "source_seq": own}}
    plan = PLAN | {"criteria": [forged, PLAN["criteria"][1]]}
    assert task_chat.primary.refused("task_submit_plan", **plan)["seqs"] == [own]
