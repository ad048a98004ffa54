"""Running a check: its sandbox, what it is lent, and how it ends."""

import itertools
import shutil
import sys
from unittest.mock import patch

import pytest
from django.db import OperationalError

from review_app.checks import jobs, lending, running
from review_app.controller.pausing import worker_gone
from review_app.models import Check
from sessions_app.actions.job_queue import begin_try
from sessions_app.models import Host
from sessions_app.processes import sandbox, toolchains
from sessions_app.processes.sandbox import Sandbox
from sessions_app.runtime.jobs.work import Work
from tests.reviews.checked_chat import CHECK, PLAN, wait_for_check_threads
from tests.runtime.interference import database_away_for, lose_the_answer_to_a_commit
from tests.support.product import wait_until
from tests.support.refusals import refused
from tests.support.repositories import write_files

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="bubblewrap runs only on Linux")


@pytest.mark.parametrize("layers", [True, False])
def test_ignored_files_are_lent_and_never_written(checked_chat, tmp_path, monkeypatch, layers):
    (tmp_path / "shared").mkdir()
    (tmp_path / "shared/lib").write_text("lent\n")
    (checked_chat.folder / "deps").symlink_to(tmp_path / "shared")
    (checked_chat.folder / ".env").write_text("A=1\n")
    monkeypatch.setattr(lending, "MOST_FILES_IN_A_COPY", 1)
    real = Sandbox.arguments
    if not layers:  # as an older bubblewrap would
        monkeypatch.setattr(
            Sandbox, "arguments", lambda box, *a: real(box, *a) + ["--unknown"] * box.layered
        )
    checked_chat.begin_review()
    run = checked_chat.run(
        "cat deps/lib .env; echo x > .env; mount -o remount,rw deps; echo x > deps/lib"
    )
    assert run["stdout"]["text"] == "lent\nA=1\n"
    assert layers or "Read-only" in run["stderr"]["text"]
    assert (
        (checked_chat.folder / "deps/lib").read_text(),
        (checked_chat.folder / ".env").read_text(),
    ) == (
        "lent\n",
        "A=1\n",
    )


def test_no_link_leads_a_probe_or_a_run_to_the_live_files_and_a_build_can_be_cleaned(checked_chat):
    write_files(
        checked_chat.folder, {"src/x": "snap\n", "dist/old": "", ".git/info/exclude": "dist\n"}
    )
    (checked_chat.folder / "deps").symlink_to("src")
    (checked_chat.folder / ".orca-probes").symlink_to(checked_chat.folder)
    checked_chat.begin_review().do("write_review_probe", name="app.sh", content="changed")
    (checked_chat.folder / "src/x").write_text("live\n")
    run = checked_chat.run("rm -r dist && cat deps/x")
    assert (run["exit_code"], run["stdout"]["text"]) == (0, "snap\n")
    assert (checked_chat.folder / "app.sh").read_text() == "echo hello\n"
    assert (checked_chat.folder / "dist/old").exists()


def test_a_link_to_our_data_is_not_lent(checked_chat, settings):
    (checked_chat.folder / "deps").symlink_to(settings.ORCA.data.path)
    checked_chat.begin_review()
    assert checked_chat.run("ls deps/")["exit_code"] != 0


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
def test_a_checks_whole_tree_ends_with_its_review(checked_chat, ending, sandboxed):
    if not sandboxed:
        Host.objects.update(sandbox_trouble="None here.")
        checked_chat.configure(unsandboxed_checks=True)
    checked_chat.begin_review().do(
        "run_review_check", argv=["sh", "-c", "setsid sleep 600 & echo up; sleep 600; true"]
    )
    checked_chat.tick()
    wait_until(lambda: Check.objects.get().tail == "up", "its output")
    assert len(checked_chat.processes()) >= 3
    {
        "pause": lambda: checked_chat.say("/task pause"),
        "deadline": lambda: checked_chat.let_pass(minutes=31),
        "restart": lambda: worker_gone(checked_chat.worker.id),
    }[ending]()
    wait_until(lambda: not checked_chat.processes(), "its processes to end")
    assert (Check.objects.get().state, Check.objects.get().sandboxed) == ("cancelled", sandboxed)


def test_a_check_outlasts_the_database_at_its_start_its_middle_and_its_end(checked_chat, caplog):
    checked_chat.begin_review().do(
        "run_review_check", argv=["sh", "-c", "echo up; sleep 600; echo done"]
    )
    with database_away_for("check") as refused:
        checked_chat.tick()
        wait_until(lambda: refused, "the check's first query")
    wait_until(lambda: Check.objects.get().tail == "up", "its output")
    with database_away_for("check") as refused:
        wait_until(lambda: len(refused) > 1, "the check to be watched on")
        [sleep] = wait_until(
            lambda: [p for p in checked_chat.processes() if p.name() == "sleep"], "sleep"
        )
        sleep.kill()
        wait_until(lambda: any("review_app_check" not in sql for sql in refused), "its result")
    checked_chat.finish_checks()
    assert Check.objects.values_list("state", "stdout").get() == ("done", "up\ndone\n")
    assert "Traceback" not in caplog.text


@pytest.mark.parametrize("took_effect", [True, False])
def test_a_check_whose_commit_went_unanswered_runs_once(checked_chat, took_effect):
    checked_chat.begin_review().do("run_review_check", argv=["echo", "ran"])
    with patch.object(running, "lend", wraps=running.lend) as runs:
        [job_id] = checked_chat.claim_checks()
        work = Work(checked_chat.context, begin_try(job_id, checked_chat.worker.id))
        lose_the_answer_to_a_commit(took_effect)
        with pytest.raises(OperationalError):
            jobs.for_review(work)
        checked_chat.finish_checks()
        wait_for_check_threads()
    assert (Check.objects.get().stdout, runs.call_count) == ("ran\n", 1)


def test_a_fault_before_a_check_begins_fails_its_review_with_the_cause(checked_chat):
    checked_chat.configure(check_command="true")
    with patch.object(jobs, "_begin", side_effect=ImportError):
        checked_chat.say("/review")
        checked_chat.finish_checks()
    assert checked_chat.faults == [("check_infrastructure", "none")]
    assert "ImportError" in checked_chat.latest_review.faults.get().message


def test_without_a_sandbox_nothing_runs_and_no_plan_is_approved_until_the_user_allows_it(
    checked_chat,
):
    Host.objects.update(sandbox_trouble="bubblewrap is not installed.")
    with refused("consent_needed", "not installed"):
        checked_chat.configure(check_command="sh app.sh")
    checked_chat.set(execution_approval="after_review")
    checked_chat.submit_plan(PLAN).review()
    with refused("capability_missing", "not installed"):
        checked_chat.say("/task approve")
    checked_chat.configure(check_command="sh app.sh", unsandboxed_checks=True)
    checked_chat.say("/task approve")
    checked_chat.report()
    checked_chat.finish_checks()
    assert [(c.tail, c.sandboxed) for c in checked_chat.latest_review.checks.all()] == [
        ("hello", False)
    ]
    checked_chat.configure(unsandboxed_checks=False)
    checked_chat.reviewer.begin().do("task_review_check_plan", checks=[CHECK])
    assert checked_chat.reviewer.refused("run_review_check", argv=["true"])["code"] == "cannot_run"


def test_a_sandbox_that_fails_is_a_fault_and_no_verdict(checked_chat, monkeypatch):
    monkeypatch.setattr(sandbox, "ISOLATION", ["--no-such-option"])
    checked_chat.configure(check_command="true")
    checked_chat.activate(PLAN).report()
    checked_chat.finish_checks()
    assert checked_chat.faults == [("check_infrastructure", "none")]
    assert "--no-such-option" in checked_chat.latest_review.faults.get().message


@pytest.mark.parametrize("sandboxed", [True, False])
@pytest.mark.parametrize(
    ("line", "setting"),
    [
        ("head -c 200M /dev/zero | (tail; sleep 600) | sleep 600", "check_memory_bytes"),
        ("head -c 60M /dev/zero > big", "check_disk_bytes"),
        ("head -c 60M /dev/zero > $(mktemp)", "check_disk_bytes"),
    ],
)
def test_a_check_that_takes_too_much_is_ended_and_says_of_what(
    checked_chat, line, setting, sandboxed
):
    if not sandboxed:
        Host.objects.update(sandbox_trouble="None here.")
        checked_chat.configure(unsandboxed_checks=True)
    checked_chat.set(check_memory_bytes=50 * 2**20, check_disk_bytes=50 * 2**20)
    checked_chat.begin_review()
    run = checked_chat.run(f"{line}; sleep 600")
    assert run["state"] == "overflowed"
    assert "more than 50.0\xa0MB" in run["cannot_be_cited"]
    assert setting in run["cannot_be_cited"]


def test_every_place_that_a_check_can_write_to_counts_towards_its_disk(checked_chat, monkeypatch):
    write_files(checked_chat.folder, {"deps/a": "", "deps/b": ""})
    monkeypatch.setattr(lending, "MOST_FILES_IN_A_COPY", 1)
    checked_chat.set(check_disk_bytes=2**20)
    checked_chat.begin_review()
    for place in ("/tmp", "/var/tmp", "/run", "/dev/shm", "~", "deps", "/", "/dev"):
        run = checked_chat.run(f"head -c 2M /dev/zero > {place}/big && sleep 600")
        if run["state"] != "overflowed":
            assert place in ("/dev", "deps")
            assert "Read-only" in run["stderr"]["text"]


def test_a_check_is_ended_before_the_disk_is_full(checked_chat, monkeypatch):
    real, looks = shutil.disk_usage, itertools.count()
    checked_chat.begin_review()
    monkeypatch.setattr(
        shutil, "disk_usage", lambda path: real(path)._replace(free=2**30 >> next(looks))
    )
    assert "The disk was about to be full." in checked_chat.run("sleep 600")["cannot_be_cited"]
