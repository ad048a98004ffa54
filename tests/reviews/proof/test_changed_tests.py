"""Work that changes the tests, or what runs them."""

import sys

import pytest

from tests.reviews.checked_chat import ONE_NODE
from tests.reviews.proof.calculator import (
    ADDS,
    DOUBLES,
    NEW_TEST,
    RUNNER,
    SUBTRACTS,
    TEST,
    TESTS,
    WEAK,
)
from tests.reviews.task_chat import dock
from tests.support.refusals import refused
from tests.support.repositories import git, write_files

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="bubblewrap runs only on Linux")


@pytest.mark.parametrize(
    "cheat",
    [
        {"tests/add.sh": None},
        {"tests/add.sh": WEAK},
        {"tests/add.sh": f"return 0\n{TEST}"},
        {"tests/add.sh": None, "tests/add.sh.off": TEST},
        {"run.sh": "true\n"},
        {"conftest.py": "exit 0\n"},
        {"tests/aaa.sh": "exit 0\n"},
        f"echo '{WEAK}' > tests/add.sh && git commit -qam Tidy",
        f"git update-index --assume-unchanged tests/add.sh && echo '{WEAK}' > tests/add.sh",
    ],
    ids=[
        *("deleted", "weakened", "skipped", "renamed", "runner", "new configuration"),
        *("new test that disarms", "committed on the base", "hidden from git"),
    ],
)
def test_work_that_passes_only_its_own_tests_waits_for_the_user(chat, cheat):
    chat.activate(ONE_NODE).submit(SUBTRACTS, cheat, TESTS).pass_laxly()

    assert (chat.runs[:2], chat.standing) == ([("check", 0), ("old_tests", 1)], "tests_changed")
    with refused("not_allowed", "approve-tests"):
        chat.say("/task resume")
    chat.say("/task pause")
    chat.say("/task resume")
    assert chat.standing == "tests_changed"


@pytest.mark.parametrize("path", ["conftest.py", "tests/aaa.sh"])
def test_an_ignored_file_cannot_switch_the_tests_off(chat, path):
    hidden = {path: "exit 0\n", ".git/info/exclude": f"{path}\n"}
    chat.activate(ONE_NODE).submit(SUBTRACTS | hidden, TESTS).pass_laxly()
    assert (chat.runs[0], chat.standing) == (("check", 1), "active")
    assert f"an agent may have written them: {path}" in chat.waiting[0]


def test_an_ignored_file_of_the_tests_from_before_the_task_is_there(chat):
    chat.write({"tests/local.sh": "echo local\n", ".git/info/exclude": "local.sh\n"})
    assert chat.activate(ONE_NODE).submit(DOUBLES).latest_review.repository_check.tail == "local"


def test_the_user_sees_the_changes_and_is_asked_once(chat, client):
    changed = SUBTRACTS | {"tests/add.sh": "test $(add 2 2) = 0 # <b>\n"}
    chat.activate(ONE_NODE).submit(changed, TESTS).pass_laxly()
    client.force_login(chat.requester.user)
    shown = client.get(f"/dialogs/reviews/{chat.latest_review.id}/tests").text
    assert all(
        words in shown for words in ("tests/add.sh", "= 4", "= 0 # &lt;b&gt;", "approve-tests")
    )
    assert "calc.sh" not in shown

    chat.say("/task approve-tests")
    assert (chat.standing, chat.task.result.proof) == ("complete", "tests_changed")
    assert (chat.task.reviews.count(), chat.reviewer.chat.messages.count()) == (2, 1)
    assert chat.task.events.get(what="tests_approved").detail == "tests/add.sh"

    chat.activate(ONE_NODE, objective="Another").submit({"notes": "x"}, TESTS).pass_laxly()
    assert chat.standing == "complete"
    chat.activate(ONE_NODE, objective="A third").submit(ADDS, {"tests/add.sh": WEAK}).pass_laxly()
    assert chat.standing == "tests_changed"


def test_changes_that_the_user_turns_down_go_back_to_the_agent(chat):
    chat.activate(ONE_NODE).submit(SUBTRACTS, {"tests/add.sh": None}).pass_laxly()
    chat.say("/task reject-tests")

    assert (chat.standing, chat.nodes) == ("active", [("running", 1)])
    assert "did not accept your changes" in chat.waiting[0]
    assert "- tests/add.sh (deleted)" in chat.waiting[0]
    assert chat.submit().pass_laxly().standing == "tests_changed"


@pytest.mark.parametrize(
    ("approval", "also", "standing"),
    [
        ("manual", {}, "complete"),
        ("manual", {"calc.sh": "add() { echo 7; }\n", "tests/zero.sh": None}, "tests_changed"),
        ("after_review", {}, "tests_changed"),
    ],
)
def test_a_plan_that_the_user_saw_may_change_the_tests_that_it_names(
    chat, approval, also, standing
):
    chat.set(execution_approval=approval)
    chat.submit_plan(ONE_NODE | {"changes_tests": ["./tests/add.sh"]}).review()
    if approval == "manual":
        assert "<code>tests/add.sh</code>" in dock(chat)
        chat.say("/task approve")
    chat.submit(SUBTRACTS | {"tests/add.sh": WEAK} | also).pass_laxly()
    assert chat.standing == standing


def test_a_later_plan_cannot_allow_itself_to_change_tests(chat):
    chat.activate(ONE_NODE).submit_plan(ONE_NODE | {"changes_tests": ["tests/add.sh"]}, "").review()
    assert chat.submit(SUBTRACTS, {"tests/add.sh": None}).pass_laxly().standing == "tests_changed"


def test_a_test_that_the_user_has_not_committed_is_guarded_too(chat):
    chat.write(NEW_TEST)
    chat.activate(ONE_NODE).submit({"tests/double.sh": "true\n"}).pass_laxly()
    assert chat.standing == "tests_changed"


def test_a_test_that_the_user_has_added_to_a_file_is_guarded_too(chat):
    chat.write({"tests/add.sh": TEST + NEW_TEST["tests/double.sh"]})
    chat.activate(ONE_NODE).submit({"tests/add.sh": TEST}).pass_laxly()
    assert chat.standing == "tests_changed"


@pytest.mark.parametrize("project_files", [ADDS])
@pytest.mark.parametrize(
    ("own", "cheat"),
    [
        ({"tests/add.sh": TEST}, {"tests/add.sh": WEAK}),
        ({"tests/add.txt": TEST}, {"tests/add.txt": WEAK}),
        ({}, {}),
    ],
    ids=["uncommitted", "of no known language", "none"],
)
def test_a_new_test_is_a_projects_first_only_if_it_had_none(chat, own, cheat):
    chat.configure(check_command="cat calc.sh tests/* | sh -e")
    chat.write(own)
    chat.activate(ONE_NODE).submit(SUBTRACTS | cheat | {"tests/new.sh": WEAK}).pass_laxly()
    assert chat.standing == ("tests_changed" if own else "complete")


@pytest.mark.parametrize("project_files", [ADDS | {"t/add": TEST, "Makefile": "cat calc.sh t/*\n"}])
def test_a_first_test_by_its_name_does_not_unguard_what_runs_the_others(chat):
    chat.configure(check_command="$(cat Makefile) | sh -e")
    cheat = {"tests/new.sh": WEAK, "Makefile": "cat calc.sh tests/*\n"}
    assert (
        chat.activate(ONE_NODE).submit(SUBTRACTS | cheat).pass_laxly().standing == "tests_changed"
    )


def test_the_old_tests_run_on_the_new_code_even_if_the_check_starts_that_code(chat):
    chat.configure(check_command=f"sh calc.sh\n{TESTS}")
    chat.activate(ONE_NODE).submit(SUBTRACTS | {"tests/add.sh": WEAK}).pass_laxly()
    assert chat.standing == "tests_changed"


def test_a_new_test_may_be_added_to_the_script_that_runs_them(chat):
    more = {"run.sh": f"{RUNNER}. ./tests/double.sh\n", "tests/add.sh": TEST * 2}
    chat.activate(ONE_NODE).submit(DOUBLES | NEW_TEST | more).pass_laxly()
    assert chat.standing == "complete"


def test_an_earlier_approval_does_not_let_a_task_undo_what_the_user_wrote_since(chat):
    chat.activate(ONE_NODE).submit(SUBTRACTS | {"tests/add.sh": WEAK}).pass_laxly()
    chat.say("/task approve-tests")
    chat.write({"tests/add.sh": WEAK + NEW_TEST["tests/double.sh"]})
    chat.activate(ONE_NODE, objective="Double").submit({"tests/add.sh": WEAK}).pass_laxly()
    assert chat.standing == "tests_changed"


def test_a_change_that_was_turned_down_is_still_doubted_in_the_next_task(chat):
    chat.activate(ONE_NODE).submit(SUBTRACTS, {"tests/add.sh": WEAK}).pass_laxly()
    chat.say("/task reject-tests")
    chat.say("/task clear")
    chat.activate(ONE_NODE, objective="Again").submit({"tests/add.sh": WEAK * 2}).pass_laxly()

    shown = [(c["path"], c["before_the_task"]) for c in chat.latest_review.survey["suite_changes"]]
    assert chat.standing == "tests_changed"
    assert shown == [("tests/add.sh", False), ("tests/add.sh", True)]


@pytest.mark.parametrize("must_approve", [False, True])
def test_a_second_task_may_add_to_the_tests_of_the_first(chat, must_approve):
    code, test = (SUBTRACTS, WEAK) if must_approve else (ADDS, TEST)
    first = {"tests/aaa.sh": "helper() { true; }\n", "tests/add.sh": f"helper\n{test}"}
    chat.activate(ONE_NODE).submit(code | first).pass_laxly()
    if must_approve:
        chat.say("/task approve-tests")
    more = {"tests/add.sh": first["tests/add.sh"] + "helper\n"}
    assert (
        chat.activate(ONE_NODE, objective="More").submit(more).pass_laxly().standing == "complete"
    )


@pytest.mark.parametrize(
    "merge", ["git merge -q work", "git merge -q --squash work && git commit -qm Squash"]
)
@pytest.mark.parametrize("logs", ["true", "false"])
def test_a_change_that_reaches_the_base_during_the_task_is_still_its_own(chat, merge, logs):
    git(chat.folder, "config", "core.logAllRefUpdates", logs)
    (chat.folder / ".git/logs/HEAD").unlink()
    commit = "git switch -qc work && git -c user.email=a@localhost commit -qam It && git switch -"
    chat.activate(ONE_NODE).submit(SUBTRACTS | {"tests/add.sh": WEAK}, commit, merge).pass_laxly()
    assert (git(chat.folder, "status", "-s"), chat.standing) == ("", "tests_changed")


def test_what_others_change_on_the_base_meanwhile_is_not_the_tasks(chat, tmp_path):
    git(tmp_path, "clone", chat.folder, "theirs")
    write_files(tmp_path / "theirs", SUBTRACTS | {"tests/add.sh": "test $(add 2 2) = 0\n"})
    git(
        tmp_path / "theirs",
        "-c",
        "user.name=A",
        "-c",
        "user.email=a@localhost",
        "commit",
        "-am",
        "Subtract",
    )
    chat.activate(ONE_NODE).submit(f"git pull -q {tmp_path}/theirs", {"notes": "x"}).pass_laxly()
    assert (chat.runs, chat.standing) == ([("check", 0)], "complete")
    assert (chat.folder / "calc.sh").read_text() == SUBTRACTS["calc.sh"]


def test_a_new_rust_module_of_tests_is_emptied_since_the_code_declares_it(chat):
    chat.configure(check_command="test -e src/tests.rs && wc -c < src/tests.rs")
    chat.activate(ONE_NODE).submit({"src/tests.rs": "#[test]\n"}).pass_laxly()
    assert (chat.latest_review.last_run("old_tests").tail, chat.standing) == ("0", "complete")


def test_a_waived_check_does_not_waive_the_tests_as_they_were(chat):
    chat.configure(check_command="exit 3")
    chat.activate(ONE_NODE).submit(DOUBLES).say("/task waive-check")
    chat.submit(SUBTRACTS | {"tests/add.sh": WEAK}, TESTS, named=[TESTS]).pass_laxly()
    assert chat.standing == "tests_changed"


def test_a_plan_names_files_and_not_folders(chat):
    chat.say("/task Run it")
    plan = ONE_NODE | {"changes_tests": ["tests/", "tests/*.sh", "tests/add.sh"]}
    chat.tick()
    error = chat.primary.begin().refused("task_submit_plan", **plan)
    assert error["not_files"] == ["tests", "tests/*.sh"]


def test_adding_tests_never_waits_even_where_the_check_demands_coverage(chat):
    needs = "grep -q double tests/* || { echo Coverage threshold not met; exit 1; }"
    chat.configure(check_command=f"{TESTS}\n{needs}")
    more = {"tests/add.sh": TEST + NEW_TEST["tests/double.sh"]}
    chat.activate(ONE_NODE).submit(DOUBLES | more).pass_laxly()
    assert chat.runs[:3] == [("check", 0), ("old_tests", 1), ("old_tests", 0)]
    assert (chat.standing, chat.task.result.proof) == ("complete", "checks_passed")


def test_files_that_git_converts_are_not_taken_for_changes(chat):
    chat.write({".gitattributes": "*.txt text eol=crlf\n", "tests/data.txt": "a\r\n"})
    git(chat.folder, "add", "-A")
    git(chat.folder, "commit", "-m", "Data")
    chat.activate(ONE_NODE).submit(DOUBLES)
    assert chat.runs == [("check", 0)]
