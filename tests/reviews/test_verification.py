"""Independent reviews and the repository's check, on real git and the real sandbox."""

import sys
import threading
from unittest.mock import patch

import pytest
from django.db import OperationalError, connection

from review_app import actions
from review_app.checks import lending, running, sandbox, toolchains
from review_app.controller.pausing import worker_gone
from review_app.evidence import files
from review_app.models import Check
from review_app.tools import verifying
from sessions_app.actions import chats, repositories
from sessions_app.actions.leases import worker_mark
from sessions_app.models import Host, Repository
from sessions_app.runtime.process_tree import find_tree
from tests.reviews.court import Court
from tests.runtime.interference import database_away_for
from tests.support import records
from tests.support.images import png
from tests.support.product import wait_until
from tests.support.refusals import refused
from tests.support.repositories import ISOLATED, make_repository, write_files
from tests.support.supervised import criterion, node

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="bubblewrap runs only on Linux")

PLAN = {"criteria": [criterion("c1", "It runs")], "nodes": [node("n1", "Build", "c1")]}
CHECK = {"id": "k1", "criterion_id": "c1", "fact": "It runs", "method": "run", "expected": "0"}
OBSERVE, DECIDE = "task_review_observations", "task_review_decision"


class Lab(Court):
    def __init__(self, folder):
        self.folder = make_repository(
            folder, {"app.sh": "echo hello\n", ".gitignore": "deps\n.env\n"}
        )
        self.repository = Repository.objects.create(
            host=records.make_host(), path=folder, kind="git"
        )
        super().__init__(
            records.make_chat(records.make_worktree(self.repository, path=str(folder)))
        )
        self.set(review_verification="independent")

    def configure(self, **how):
        repositories.change_repository(self.asker, self.repository.id, **how)

    def finish_checks(self):
        self.tick()
        wait_until(lambda: not Check.objects.filter(state="running").exists(), "the check to end")
        self.tick()

    def begin_review(self, planned=True):
        self.activate(PLAN).report()
        self.finish_checks()
        reviewer = self.reviewer.begin()
        if planned:
            reviewer.do("task_review_check_plan", checks=[CHECK])
        return reviewer

    def run(self, line, **how):
        number = self.reviewer.do("run_review_check", argv=["sh", "-c", line], **how)["check_id"]
        self.finish_checks()
        return self.reviewer.do("read_review_evidence", check_id=number)

    def processes(self):
        return find_tree(worker_mark(self.worker.id))


@pytest.fixture
def lab(transactional_db, tmp_path, monkeypatch):
    for name, value in ISOLATED.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(
        verifying, "PATIENCE", 0
    )  # the test is the worker, and cannot wait for itself
    lab = Lab(tmp_path.resolve() / "a project")
    yield lab
    wait_for_check_threads()
    assert not lab.processes()


def wait_for_check_threads():
    wait_until(lambda: not any(t.name == "check" for t in threading.enumerate()), "checks to end")


def finding(status="satisfied", **evidence):
    return {"findings": [{"id": "k1", "status": status, "finding": "Seen.", **evidence}]}


def test_the_order_is_plan_then_check_then_freeze_and_only_then_the_agents_word(lab):
    (lab.folder / "new file.txt").write_bytes(b"\xef\xbb\xbfcaf\xe9\r\nsecond\r\n")
    reviewer = lab.begin_review(planned=False)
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

    read = reviewer.do("inspect_task_artifact", action="read", path=f"{lab.folder}/new file.txt")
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
    assert lab.run("sh .orca-probes/probe.sh")["stdout"]["text"] == "hello\n"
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
    assert [(o.method, o.status) for o in lab.job.outcomes.all()] == [
        ("run", "satisfied"),
        ("run", "unverified"),
    ]
    assert "checked a snapshot" in lab.waiting[0]


def test_only_a_whole_clean_run_that_was_read_in_full_supports_a_finding(lab):
    lab.set(check_output_bytes=20_000)
    reviewer = lab.begin_review()
    runs = [
        lab.run("exit 3"),
        lab.run("no-such-program"),
        lab.run("sleep 60 & sleep 60", timeout_ms=200),
        lab.run("yes"),
        lab.run("echo more >> app.sh"),
        lab.run("seq 2000"),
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


@pytest.mark.parametrize("layers", [True, False])
def test_ignored_files_are_lent_and_never_written(lab, tmp_path, monkeypatch, layers):
    (tmp_path / "shared").mkdir()
    (tmp_path / "shared/lib").write_text("lent\n")
    (lab.folder / "deps").symlink_to(tmp_path / "shared")
    (lab.folder / ".env").write_text("A=1\n")
    monkeypatch.setattr(lending, "MOST_FILES_IN_A_COPY", 1)
    real = sandbox.arguments
    if not layers:  # as an older bubblewrap would
        monkeypatch.setattr(
            sandbox,
            "arguments",
            lambda *a, layered: ["--unknown"] * layered + real(*a, layered=layered),
        )
    lab.begin_review()
    run = lab.run("cat deps/lib .env; echo x > .env; mount -o remount,rw deps; echo x > deps/lib")
    assert run["stdout"]["text"] == "lent\nA=1\n"
    assert layers or "Read-only" in run["stderr"]["text"]
    assert ((lab.folder / "deps/lib").read_text(), (lab.folder / ".env").read_text()) == (
        "lent\n",
        "A=1\n",
    )


def test_no_link_leads_a_probe_or_a_run_to_the_live_files_and_a_build_can_be_cleaned(lab):
    write_files(lab.folder, {"src/x": "snap\n", "dist/old": "", ".git/info/exclude": "dist\n"})
    (lab.folder / "deps").symlink_to("src")
    (lab.folder / ".orca-probes").symlink_to(lab.folder)
    lab.begin_review().do("write_review_probe", name="app.sh", content="changed")
    (lab.folder / "src/x").write_text("live\n")
    run = lab.run("rm -r dist && cat deps/x")
    assert (run["exit_code"], run["stdout"]["text"]) == (0, "snap\n")
    assert (lab.folder / "app.sh").read_text() == "echo hello\n"
    assert (lab.folder / "dist/old").exists()


def test_a_link_to_our_data_is_not_lent(lab, settings):
    (lab.folder / "deps").symlink_to(settings.ORCA.data.path)
    lab.begin_review()
    assert lab.run("ls deps/")["exit_code"] != 0


def test_of_a_home_only_toolchains_are_shown(tmp_path):
    for name in (
        ".local/bin",
        ".local/share/orca-web",
        ".local/share/uv/py/bin",
        ".local/share/uv/py/lib",
        ".ssh",
        "p/.venv/bin",
    ):
        (tmp_path / name).mkdir(parents=True)
    (tmp_path / "p/.venv/bin/python").symlink_to(tmp_path / ".local/share/uv/py/bin/python")
    (tmp_path / "p/.venv/pyvenv.cfg").touch()
    shown = toolchains.folders_for(
        [tmp_path / "p/.venv"],
        {"HOME": str(tmp_path), "PATH": f"{tmp_path}/.local/bin:{tmp_path}:."},
    )
    assert {str(each.relative_to(tmp_path)) for each in shown} == {
        ".local/bin",
        ".local/share/uv/py/bin",
        ".local/share/uv/py/lib",
    }


@pytest.mark.parametrize("sandboxed", [True, False])
@pytest.mark.parametrize("ending", ["pause", "deadline", "restart"])
def test_a_checks_whole_tree_ends_with_its_review(lab, ending, sandboxed):
    if not sandboxed:
        Host.objects.update(sandbox_trouble="None here.")
        lab.configure(unsandboxed_checks=True)
    lab.begin_review().do(
        "run_review_check", argv=["sh", "-c", "setsid sleep 600 & echo up; sleep 600"]
    )
    lab.tick()
    wait_until(lambda: Check.objects.get().tail == "up", "its output")
    assert len(lab.processes()) >= 3
    {
        "pause": lambda: lab.say("/task pause"),
        "deadline": lambda: lab.let_pass(minutes=31),
        "restart": lambda: worker_gone(lab.worker.id),
    }[ending]()
    wait_until(lambda: not lab.processes(), "its processes to end")
    assert (Check.objects.get().state, Check.objects.get().sandboxed) == ("cancelled", sandboxed)


def test_a_check_outlasts_the_database_at_its_start_its_middle_and_its_end(lab, caplog):
    lab.begin_review().do("run_review_check", argv=["sh", "-c", "echo up; sleep 600; echo done"])
    with database_away_for("check") as refused:
        lab.tick()
        wait_until(lambda: refused, "the check's first query")
    wait_until(lambda: Check.objects.get().tail == "up", "its output")
    with database_away_for("check") as refused:
        wait_until(lambda: len(refused) > 1, "the check to be watched on")
        [sleep] = wait_until(lambda: [p for p in lab.processes() if p.name() == "sleep"], "sleep")
        sleep.kill()
        wait_until(lambda: any("review_app_check" not in sql for sql in refused), "its result")
    lab.finish_checks()
    assert Check.objects.values_list("state", "stdout").get() == ("done", "up\ndone\n")
    assert "Traceback" not in caplog.text


@pytest.mark.parametrize("took_effect", [True, False])
def test_a_check_whose_commit_went_unanswered_runs_once(lab, took_effect):
    def commit():
        del connection.commit
        if took_effect:
            connection.commit()
        raise OperationalError("server closed the connection unexpectedly")

    lab.begin_review().do("run_review_check", argv=["echo", "ran"])
    with patch.object(running, "lend", wraps=running.lend) as runs:
        connection.commit = commit
        with pytest.raises(OperationalError):
            lab.attend()
        lab.finish_checks()
        wait_for_check_threads()
    assert (Check.objects.get().stdout, runs.call_count) == ("ran\n", 1)


def test_near_the_deadline_no_check_begins(lab):
    reviewer = lab.begin_review()
    lab.let_pass(minutes=25)
    assert f"{OBSERVE}, then {DECIDE}" in reviewer.do("read_task_input")["notice"]
    assert reviewer.refused("run_review_check", argv=["true"])["code"] == "no_more_checks"


def test_without_a_sandbox_nothing_runs_and_no_plan_is_approved_until_the_user_allows_it(lab):
    Host.objects.update(sandbox_trouble="bubblewrap is not installed.")
    with refused("consent_needed", "not installed"):
        lab.configure(check_command="sh app.sh")
    lab.set(execution_approval="after_review")
    lab.submit_plan(PLAN).review()
    with refused("capability_missing", "not installed"):
        lab.say("/task approve")
    lab.configure(check_command="sh app.sh", unsandboxed_checks=True)
    lab.say("/task approve")
    lab.report()
    lab.finish_checks()
    assert [(c.tail, c.sandboxed) for c in lab.job.checks.all()] == [("hello", False)]
    lab.configure(unsandboxed_checks=False)
    lab.reviewer.begin().do("task_review_check_plan", checks=[CHECK])
    assert lab.reviewer.refused("run_review_check", argv=["true"])["code"] == "cannot_run"


def test_in_log_mode_the_repositorys_check_is_evidence_and_its_failure_bars_the_end(lab):
    lab.set(review_verification="log")
    lab.configure(check_command="sh app.sh")
    reviewer = lab.begin_review(planned=False)
    assert reviewer.brief["repository_check"]["output_ends"] == "hello"
    reviewer.decide(
        requirements=[{"criterion_id": "c1", "status": "satisfied", "check_ids": [1]}]
    ).end()
    assert lab.nodes == [("passed", 1)]
    (lab.folder / "app.sh").write_text("echo broken; exit 1\n")
    lab.request_completion()
    lab.finish_checks()
    reviewer = lab.reviewer.begin()
    reviewer.read(*reviewer.brief.proof)
    assert reviewer.refused(DECIDE, **reviewer.brief.decision())["code"] == "check_failed"
    reviewer.decide("revise").end()
    assert "broken" in lab.waiting[0]


def test_an_edit_after_the_snapshot_voids_the_verdict_and_an_ignored_file_does_not(lab):
    make_repository(lab.folder / "nested", {"lib": "old"})
    for written, standing in [("app.sh", "stale"), ("nested/lib", "stale"), (".env", "active")]:
        reviewer = lab.begin_review()
        lab.run("sh app.sh")
        reviewer.do(OBSERVE, **finding(check_ids=[1]))
        reviewer.do(DECIDE, verdict="pass", finding="Fine.")
        (lab.folder / written).write_text("true\n")
        reviewer.end()
        assert lab.standing == standing
        lab.say("/task clear")


def test_a_decision_outlasts_a_failure_to_look_at_the_files(lab, monkeypatch):
    reviewer = lab.begin_review()
    reviewer.do(OBSERVE, **finding("unverified"))
    reviewer.do(DECIDE, verdict="revise", finding="Not shown.")
    with monkeypatch.context() as patch:
        patch.setattr(files, "files_now", lambda worktree: files.Files(trouble="Disk error"))
        reviewer.end()
    assert (lab.standing, lab.faults) == ("no_snapshot", [("snapshot", "none")])
    lab.say("/task resume")
    assert lab.job.state == "applied"


def test_a_retry_takes_up_a_corrected_check_command(lab):
    lab.configure(check_command="false")
    lab.begin_review().fail("Bad key", "signed_out")
    lab.configure(check_command="true")
    lab.say("/task retry-review")
    lab.finish_checks()
    assert lab.job.repository_check.succeeded


def test_a_tasks_next_turn_waits_for_a_review_that_the_user_asked_for(lab):
    lab.activate(PLAN).primary.begin()
    lab.say("/review")
    lab.primary.end()
    assert (lab.job.state, lab.waiting) == ("running", [])
    actions.control_review(lab.asker, lab.job.id, "clear")
    lab.tick()
    assert len(lab.waiting) == 1


def test_stop_cancels_a_review_and_pauses_the_task_beside_it(lab):
    lab.activate(PLAN).primary.begin()
    task = lab.task
    lab.say("/review")
    lab.primary.end()
    chats.stop_chat(lab.asker, task.chat_id)
    lab.tick()
    task.refresh_from_db()
    assert (lab.job.state, task.phase, lab.waiting) == ("stale", "paused", [])
    assert lab.job.card.text == "Review of the changes: Cancelled"


def test_too_many_files_are_a_named_fault_that_a_retry_gets_past(lab):
    lab.set(snapshot_max_files=1)
    lab.activate(PLAN).report()
    assert (lab.faults, lab.job.reviewer) == ([("snapshot", "none")], None)
    assert "snapshot_max_files is 1" in lab.job.faults.get().message
    lab.set(snapshot_max_files=None)
    lab.say("/task retry-review")
    assert lab.job.state == "running"


def test_a_sandbox_that_fails_is_a_fault_and_no_verdict(lab, monkeypatch):
    monkeypatch.setattr(sandbox, "ISOLATION", ["--no-such-option"])
    lab.configure(check_command="true")
    lab.activate(PLAN).report()
    lab.finish_checks()
    assert lab.faults == [("check_infrastructure", "none")]
    assert "--no-such-option" in lab.job.faults.get().message


def test_a_visual_check_needs_the_image(lab):
    (lab.folder / "shot.png").write_bytes(png())
    reviewer = lab.begin_review()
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


def test_citations_that_begin_on_one_line_each_keep_their_own_lines(lab):
    (lab.folder / "long.txt").write_text("".join(f"{n}\n" for n in range(1, 41)))
    reviewer = lab.begin_review()
    reviewer.do("inspect_task_artifact", action="read", path="long.txt")
    place = {"path": "long.txt", "line": 10}
    reviewer.do(OBSERVE, **finding("failed", files=[place | {"end_line": 30}, place]))
    cited = lab.job.observations["k1"]["evidence"]
    assert [(each["excerpt"][0], each["excerpt"][-1]) for each in cited] == [
        ("5", "35"),
        ("5", "15"),
    ]


def test_review_runs_beside_a_task_recovers_and_grants_nothing(lab, client):
    lab.submit_plan(PLAN).review()
    task = lab.task
    lab.say("/review the shell")
    with refused("review_running"):
        lab.say("/review")
    first = lab.job
    assert (first.kind, first.scope["bound"]) == ("change", [1, first.card.seq - 1])
    lab.reviewer.begin().fail("Bad key", "signed_out")
    with refused("no_findings"):
        actions.send_findings(lab.asker, first.id)
    actions.control_review(lab.asker, first.id, "retry-review")
    lab.tick()
    reviewer = lab.reviewer.begin()
    reviewer.do("task_review_check_plan", checks=[CHECK | {"criterion_id": None}])
    lab.run("true")
    reviewer.do(OBSERVE, **finding(check_ids=[1]))
    reviewer.do(DECIDE, verdict="pass", finding="Fine.")
    reviewer.end()
    assert (lab.job.id, lab.job.state, lab.waiting) == (first.id, "applied", [])
    client.force_login(lab.asker.user)
    shown = client.get(f"/api/v1/chats/{task.chat_id}/task").json()
    assert (shown["id"], shown["revision"], shown["phase"]) == (
        str(task.id),
        task.revision,
        "awaiting_approval",
    )
    actions.send_findings(lab.asker, first.id)
    with refused("already_sent"):
        actions.send_findings(lab.asker, first.id)
