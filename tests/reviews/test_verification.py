"""Independent reviews and the repository's check, on real git and the real sandbox."""

import sys

import pytest

from review_app import actions
from review_app.evidence import files
from review_app.models import Review
from sessions_app.actions.chats import controls
from sessions_app.models import Chat
from sessions_app.supervision import supervisor
from tests.reviews.checked_chat import CHECK, ONE_NODE, PLAN
from tests.support.images import png
from tests.support.refusals import refused
from tests.support.repositories import make_repository

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="bubblewrap runs only on Linux")

OBSERVE, DECIDE = "task_review_observations", "task_review_decision"


def finding(status="satisfied", **evidence):
    return {"findings": [{"id": "k1", "status": status, "finding": "Seen.", **evidence}]}


def test_the_order_is_plan_then_check_then_freeze_and_only_then_the_agents_word(checked_chat):
    new = checked_chat.folder / "new file.txt"
    checked_chat.activate(PLAN).report(
        work=lambda agent: (new.write_bytes(b"\xef\xbb\xbfcaf\xe9\r\nsecond\r\n"), agent.run())
    )
    reviewer = checked_chat.reviewer.begin()
    assert ("It works." in reviewer.told, "pytest" in reviewer.told) == (False, False)
    listing = reviewer.do("inspect_task_artifact", action="list")["text"]
    assert listing.splitlines()[0] == "added +2 -0 new file.txt"
    reviewer.do("read_task_input")
    for tool, arguments in [
        ("inspect_task_artifact", {"action": "read", "path": "app.sh"}),
        ("inspect_task_artifact", {"action": "search", "query": "hello"}),
        ("run_review_check", {"argv": ["true"]}),
        ("write_review_probe", {"name": "a", "content": ""}),
    ]:
        assert reviewer.refused(tool, **arguments)["code"] == "plan_first"
    error = reviewer.refused("task_review_check_plan", checks=[CHECK | {"method": "read"}])
    assert error["criteria_that_need_another_method"] == ["c1 needs run"]
    error = reviewer.refused("task_review_check_plan", checks=[CHECK | {"criterion_id": None}])
    assert error["uncovered_criteria"] == ["c1"]
    reviewer.do("task_review_check_plan", checks=[CHECK])
    assert reviewer.refused("task_review_check_plan", checks=[CHECK | {"fact": "Less"}])[
        "duplicate_ids"
    ] == ["k1"]

    read = reviewer.do(
        "inspect_task_artifact", action="read", path=f"{checked_chat.folder}/new file.txt"
    )
    assert read["text"] == "1\tcaf\ufffd\n2\tsecond"
    assert (
        reviewer.do("inspect_task_artifact", action="search", query="hello")["text"]
        == "app.sh:1:echo hello\n"
    )
    assert (
        reviewer.refused("inspect_task_artifact", action="read", path="../a project/.git/config")[
            "code"
        ]
        == "no_such_file"
    )
    for tool, arguments in [
        ("read_task_context", {"field": "report"}),
        ("read_task_context", {"field": "failed_reviews"}),
        ("read_task_evidence_index", {}),
        ("read_task_text", {"seq": 1}),
        (DECIDE, {"verdict": "pass", "finding": "Fine."}),
    ]:
        assert reviewer.refused(tool, **arguments)["code"] == "observe_first"
    assert (
        reviewer.do("inspect_task_artifact", action="search", query="hello", path="x")["text"] == ""
    )
    reviewer.do("write_review_probe", name="probe.sh", content="sh app.sh")
    assert checked_chat.run("sh .orca-probes/probe.sh")["stdout"]["text"] == "hello\n"
    assert reviewer.do(OBSERVE, **finding(check_ids=[1]))["agents_report"] == "It works."
    assert reviewer.refused(OBSERVE, **finding("failed", check_ids=[1]))[
        "unknown_or_frozen_ids"
    ] == ["k1"]
    reviewer.do("read_task_evidence_index")

    reviewer.do("task_review_check_plan", checks=[CHECK | {"id": "k2"}])
    assert reviewer.refused(DECIDE, verdict="pass", finding="Fine.")["unobserved"] == ["k2"]
    reviewer.do(OBSERVE, **finding("unverified", id="k2"))
    assert reviewer.refused(DECIDE, verdict="pass", finding="Fine.")["unsatisfied"] == ["It runs"]
    reviewer.do(DECIDE, verdict="revise", finding="Not shown.")
    reviewer.end()
    assert [(o.method, o.status) for o in checked_chat.latest_review.outcomes.all()] == [
        ("run", "satisfied"),
        ("run", "unverified"),
    ]
    assert "checked a snapshot" in checked_chat.waiting[0]


def test_only_a_whole_clean_run_that_was_read_in_full_supports_a_finding(checked_chat):
    checked_chat.set(check_output_bytes=20_000)
    reviewer = checked_chat.begin_review()
    runs = [
        checked_chat.run("exit 3"),
        checked_chat.run("no-such-program"),
        checked_chat.run("sleep 60 & sleep 60", timeout_ms=200),
        checked_chat.run("yes"),
        checked_chat.run("echo more >> app.sh"),
        checked_chat.run("seq 2000"),
    ]
    assert [(run["state"], run["exit_code"]) for run in runs] == [
        *[("done", 3), ("done", 127), ("timed_out", None)],
        *[("overflowed", None), ("altered", 0), ("done", 0)],
    ]
    reviewer.do("inspect_task_artifact", action="read", path="app.sh", limit=3)
    error = reviewer.refused(
        OBSERVE, **finding(check_ids=[1, 2, 3, 4, 5, 6], files=[{"path": "app.sh"}])
    )
    assert error["failed_checks_cited_as_support"] == [1, 2]
    assert error["unread_or_uncitable_checks"] == [3, 4, 5, 6]
    assert error["files_not_read_in_full"] == ["app.sh"]
    reviewer.do("inspect_task_artifact", action="read", path="app.sh", offset=3)
    error = reviewer.refused(OBSERVE, **finding(files=[{"path": "app.sh"}]))
    assert error["not_checked_by_the_planned_method"] == ["k1"]
    reviewer.do("read_review_evidence", check_id=6, stream="stdout", offset=6000)
    reviewer.do(OBSERVE, **finding(check_ids=[6]))
    assert reviewer.refused("run_review_check", argv=["ls"], cwd="../..")["field"] == "cwd"


def test_near_the_deadline_no_check_begins(checked_chat):
    reviewer = checked_chat.begin_review()
    checked_chat.let_pass(minutes=25)
    assert f"{OBSERVE}, then {DECIDE}" in reviewer.do("read_task_input")["notice"]
    assert reviewer.refused("run_review_check", argv=["true"])["code"] == "no_more_checks"


def test_in_log_mode_the_repositorys_check_is_evidence_and_its_failure_bars_the_end(checked_chat):
    checked_chat.set(review_verification="log")
    checked_chat.configure(check_command="sh app.sh")
    reviewer = checked_chat.begin_review(planned=False)
    assert reviewer.brief.check("check")["output"] == "hello"
    reviewer.decide(
        requirements=[{"criterion_id": "c1", "status": "satisfied", "check_ids": [1]}]
    ).end()
    assert checked_chat.nodes[0] == ("passed", 1)
    (checked_chat.folder / "app.sh").write_text("echo broken; exit 1\n")
    checked_chat.report("n2")
    checked_chat.finish_checks()
    assert_that_no_pass_is_taken(checked_chat)
    assert "broken" in checked_chat.waiting[0]

    checked_chat.say("/task clear")
    checked_chat.say("/review")
    checked_chat.finish_checks()
    reviewer = checked_chat.reviewer.begin()
    assert reviewer.refused(DECIDE, **reviewer.brief.lax_pass())["code"] == "check_failed"


def test_an_edit_after_the_snapshot_voids_the_verdict_and_an_ignored_file_does_not(checked_chat):
    make_repository(checked_chat.folder / "nested", {"lib": "old"})
    for written, standing in [("app.sh", "stale"), ("nested/lib", "stale"), (".env", "active")]:
        reviewer = checked_chat.begin_review()
        checked_chat.run("sh app.sh")
        reviewer.do(OBSERVE, **finding(check_ids=[1]))
        reviewer.do(DECIDE, verdict="pass", finding="Fine.")
        (checked_chat.folder / written).write_text("true\n")
        reviewer.end()
        assert checked_chat.standing == standing
        checked_chat.say("/task clear")


def test_a_decision_outlasts_a_failure_to_look_at_the_files(checked_chat, monkeypatch):
    reviewer = checked_chat.begin_review()
    reviewer.do(OBSERVE, **finding("unverified"))
    reviewer.do(DECIDE, verdict="revise", finding="Not shown.")
    with monkeypatch.context() as patch:
        patch.setattr(files, "files_now", lambda *_: files.Files(trouble="Disk error"))
        reviewer.end()
    assert (checked_chat.standing, checked_chat.faults) == ("no_snapshot", [("snapshot", "none")])
    checked_chat.say("/task resume")
    assert checked_chat.latest_review.state == "applied"


def test_a_retry_takes_up_a_corrected_check_command(checked_chat):
    checked_chat.configure(check_command="false")
    checked_chat.begin_review().fail("Bad key", "signed_out")
    checked_chat.configure(check_command="true")
    checked_chat.say("/task retry-review")
    checked_chat.finish_checks()
    assert checked_chat.latest_review.repository_check.succeeded


def test_a_tasks_next_turn_waits_for_a_review_that_the_user_asked_for(checked_chat):
    checked_chat.activate(PLAN).primary.begin()
    checked_chat.say("/review")
    checked_chat.primary.end()
    assert (checked_chat.latest_review.state, checked_chat.waiting) == ("running", [])
    actions.control_review(checked_chat.requester, checked_chat.latest_review.id, "clear")
    checked_chat.tick()
    assert len(checked_chat.waiting) == 1


def test_stop_cancels_a_review_and_pauses_the_task_beside_it(checked_chat):
    checked_chat.activate(PLAN).primary.begin()
    task = checked_chat.task
    checked_chat.say("/review")
    checked_chat.primary.end()
    controls.stop_chat(checked_chat.requester, task.chat_id)
    checked_chat.tick()
    task.refresh_from_db()
    assert (checked_chat.latest_review.state, task.phase, checked_chat.waiting) == (
        "stale",
        "paused",
        [],
    )
    assert checked_chat.latest_review.card.text == "Review of the changes: Cancelled"


def test_too_many_files_are_a_named_fault_that_a_retry_gets_past(checked_chat):
    checked_chat.set(snapshot_max_files=1)
    checked_chat.activate(PLAN).report()
    assert (checked_chat.faults, checked_chat.latest_review.reviewer) == (
        [("snapshot", "none")],
        None,
    )
    assert "snapshot_max_files is 1" in checked_chat.latest_review.faults.get().message
    checked_chat.set(snapshot_max_files=None)
    checked_chat.say("/task retry-review")
    assert checked_chat.latest_review.state == "running"


def test_a_visual_check_needs_the_image(checked_chat):
    (checked_chat.folder / "shot.png").write_bytes(png())
    reviewer = checked_chat.begin_review()
    reviewer.do("task_review_check_plan", checks=[CHECK | {"id": "k2", "method": "visual"}])
    findings = (
        finding("unverified")["findings"]
        + finding(id="k2", files=[{"path": "shot.png"}])["findings"]
    )
    reviewer.do("inspect_task_artifact", action="read", path="shot.png")
    assert reviewer.refused(OBSERVE, findings=findings)["not_checked_by_the_planned_method"] == [
        "k2"
    ]
    reviewer.do("inspect_task_artifact", action="image", path="shot.png")
    reviewer.do(OBSERVE, findings=findings)


def test_citations_that_begin_on_one_line_each_keep_their_own_lines(checked_chat):
    (checked_chat.folder / "long.txt").write_text("".join(f"{n}\n" for n in range(1, 41)))
    reviewer = checked_chat.begin_review()
    reviewer.do("inspect_task_artifact", action="read", path="long.txt")
    place = {"path": "long.txt", "line": 10}
    reviewer.do(OBSERVE, **finding("failed", files=[place | {"end_line": 30}, place]))
    cited = checked_chat.latest_review.observations["k1"]["evidence"]
    assert [(each["excerpt"][0], each["excerpt"][-1]) for each in cited] == [
        ("5", "35"),
        ("5", "15"),
    ]


def test_review_runs_beside_a_task_recovers_and_grants_nothing(checked_chat, client):
    checked_chat.submit_plan(PLAN).review()
    task = checked_chat.task
    checked_chat.say("/review the shell")
    with refused("review_running"):
        checked_chat.say("/review")
    first = checked_chat.latest_review
    assert (first.kind, first.scope["bound"]) == ("change", [1, first.card.seq - 1])
    checked_chat.reviewer.begin().fail("Bad key", "signed_out")
    with refused("no_findings"):
        actions.send_findings(checked_chat.requester, first.id)
    actions.control_review(checked_chat.requester, first.id, "retry-review")
    checked_chat.tick()
    reviewer = checked_chat.reviewer.begin()
    checked_chat.run("true")
    ran = {"requirement": "It runs", "status": "satisfied", "check_ids": [1]}
    reviewer.do(DECIDE, verdict="pass", finding="Fine.", requirements=[ran])
    reviewer.end()
    assert (
        checked_chat.latest_review.id,
        checked_chat.latest_review.state,
        checked_chat.waiting,
    ) == (first.id, "applied", [])
    client.force_login(checked_chat.requester.user)
    shown = client.get(f"/api/v1/chats/{task.chat_id}/task").json()
    assert (shown["id"], shown["revision"], shown["phase"]) == (
        str(task.id),
        task.revision,
        "awaiting_approval",
    )
    actions.send_findings(checked_chat.requester, first.id)
    with refused("already_sent"):
        actions.send_findings(checked_chat.requester, first.id)


def test_a_review_needs_no_task_and_waits_for_the_user_when_its_worker_is_lost(checked_chat):
    checked_chat.say("/review")
    review, chat = checked_chat.latest_review, checked_chat.primary.chat
    assert (review.state, chat.supervision, chat.tasks.count()) == ("running", "reviewing", 0)
    supervisor().worker_gone(checked_chat.worker.id)
    checked_chat.tick()
    paused, chat = checked_chat.latest_review, checked_chat.primary.chat
    assert (paused.card.text, chat.supervision, chat.unread) == (
        "Review of the changes: Paused",
        "",
        True,
    )
    actions.control_review(checked_chat.requester, review.id, "resume")
    checked_chat.tick()
    assert list(review.attempts.order_by("number").values_list("cause", flat=True)) == [
        "first",
        "resume",
    ]


def test_a_new_review_takes_the_place_of_one_that_failed(checked_chat):
    checked_chat.say("/review")
    failed = checked_chat.latest_review
    checked_chat.reviewer.begin().fail("Bad key", "signed_out")
    checked_chat.say("/review")
    with refused("not_allowed"):
        actions.control_review(checked_chat.requester, failed.id, "retry-review")
    assert list(Review.objects.order_by("card__seq").values_list("state", flat=True)) == [
        "failed",
        "running",
    ]


def test_a_failed_review_of_a_cleared_conversation_can_only_be_put_away(checked_chat):
    checked_chat.say("/review")
    checked_chat.reviewer.begin().fail("Bad key", "signed_out")
    Chat.objects.update(epoch=1)
    for command in ("resume", "retry-review"):
        with refused("not_allowed"):
            actions.control_review(checked_chat.requester, checked_chat.latest_review.id, command)
    actions.control_review(checked_chat.requester, checked_chat.latest_review.id, "clear")
    checked_chat.tick()
    assert (checked_chat.latest_review.pause_reason, checked_chat.waiting) == ("", [])


def begin_final_review(checked_chat, check):
    checked_chat.set(review_verification="log")
    checked_chat.configure(check_command=check)
    named = [{"criterion_id": "c1", "command": "sh app.sh"}]
    checked_chat.activate(ONE_NODE).report(
        work=lambda agent: agent.run("sh app.sh"), commands=named
    )
    checked_chat.finish_checks()


def assert_that_no_pass_is_taken(checked_chat):
    review = checked_chat.latest_review
    assert (review.kind, review.repository_check.exit_code) == ("final", 1)
    assert (review.state, review.verdict, review.reviewer) == ("applied", "revise", None)
    assert checked_chat.standing == "active"


@pytest.mark.parametrize("check", ["false && echo ok\necho second", "false | tail -5\r\ntrue"])
def test_a_check_fails_if_any_of_its_steps_does(checked_chat, check):
    begin_final_review(checked_chat, check)
    assert_that_no_pass_is_taken(checked_chat)


@pytest.mark.parametrize("before", ["", "true"])
@pytest.mark.parametrize("decided", [False, True])
@pytest.mark.parametrize("paused", [False, True])
def test_a_check_that_is_set_during_the_final_review_is_run(checked_chat, before, decided, paused):
    begin_final_review(checked_chat, before)
    overtaken, reviewer = checked_chat.latest_review, checked_chat.reviewer.begin()
    if decided:
        reviewer.decide()
    if paused:
        checked_chat.say("/task pause")
    checked_chat.configure(check_command="false")
    checked_chat.say("/task resume") if paused else reviewer.end()
    checked_chat.finish_checks()
    assert_that_no_pass_is_taken(checked_chat)
    overtaken.refresh_from_db()
    assert overtaken.state == "stale"
