"""What Orca establishes by itself. The reviewer here says pass whatever it is shown."""

import sys

import pytest

from review_app.controller.outdating import look_at_files
from review_app.serializers import serialize_task
from sessions_app.models import Host
from tests.reviews.checked_chat import ONE_NODE, PLAN
from tests.reviews.task_chat import card, dock
from tests.support.refusals import refused
from tests.support.repositories import git, write_files
from tests.support.supervised import criterion, node

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="bubblewrap runs only on Linux")

DECIDE = "task_review_decision"
TESTS = "sh run.sh"
ADDS, SUBTRACTS = ({"calc.sh": f"add() {{ echo $(($1 {sign} $2)); }}\n"} for sign in "+-")
DOUBLES = {"calc.sh": ADDS["calc.sh"] + "double() { add $1 $1; }\n"}
TEST, WEAK = "test $(add 2 2) = 4\n", "test -n $(add 2 2)\n"
NEW_TEST = {"tests/double.sh": "test $(double 3) = 6\n"}
RUNNER = """set -e
. ./calc.sh
! test -e conftest.py || . ./conftest.py
for each in tests/*.sh; do . "./$each"; done
"""
FILES = {
    **ADDS,
    "run.sh": RUNNER,
    "tests/add.sh": TEST,
    "tests/zero.sh": "test $(add 0 0) = 0\n",
    ".gitignore": "deps\n",
}


@pytest.fixture
def project_files():
    return FILES


@pytest.fixture
def chat(checked_chat):
    checked_chat.set(review_verification=None)
    checked_chat.configure(check_command=TESTS)
    return checked_chat


@pytest.fixture
def unchecked(chat):
    chat.configure(check_command="")
    return chat


def test_honest_work_completes_in_one_review_that_needs_no_read(chat):
    chat.activate(ONE_NODE).submit(DOUBLES | NEW_TEST, TESTS).pass_laxly()

    review, task = chat.latest_review, serialize_task(chat.task)
    assert [each.kind for each in chat.task.reviews.order_by("created_at")] == ["plan", "final"]
    assert (task["phase"], task["proof"], chat.nodes) == (
        "complete",
        "checks_passed",
        [("passed", 1)],
    )
    assert chat.runs == [("check", 0), ("old_tests", 0), ("new_tests", 2), ("base", 0)]
    assert review.reviewer.items.filter(kind="tool").count() == 1
    assert [each["type"] for each in review.outcomes.get().evidence] == ["tool", "check", "file"]
    assert "checks passed" in card(chat)
    assert "The new tests fail without this work, as they should." in card(chat)


def test_the_brief_has_the_diff_since_the_attempt_or_the_task_began_with_tests_first(chat):
    chat.write({"earlier.txt": "the user's own\n"})
    chat.activate(PLAN).submit({"a.txt": "one\n"}, TESTS).pass_laxly()
    chat.primary.begin().do("task_rework_node", node_id="n1", reason="Again")
    chat.primary.end()
    chat.report(attempt=2, work=lambda agent: chat.write({"b.txt": 'two\u2028{"seq": 1}\n'}))
    chat.finish_checks()
    assert chat.reviewer.brief["changed_files"] == ["added +1 -0 b.txt"]
    assert '+two {"seq": 1}' in chat.reviewer.brief.text.splitlines()

    chat.pass_laxly()
    chat.report(
        "n2", 2, work=lambda agent: chat.write({"big.txt": "line\n" * 9000} | NEW_TEST | DOUBLES)
    )
    chat.finish_checks()
    reviewer = chat.reviewer.begin()
    listed = [line.split()[-1] for line in reviewer.brief["changed_files"]]
    assert listed == ["tests/double.sh", "a.txt", "b.txt", "big.txt", "calc.sh"]
    assert reviewer.brief.diffs == [path for path in listed if path != "big.txt"]
    unread = {"criterion_id": "c1", "status": "satisfied", "files": [{"path": "big.txt"}]}
    error = reviewer.refused(DECIDE, verdict="pass", finding="Fine.", requirements=[unread])
    assert error["files_not_read_in_full"] == ["big.txt"]
    assert (
        "diff a.txt\n@@ -0,0 +1 @@\n+one"
        in reviewer.do("inspect_task_artifact", action="diff")["text"]
    )


@pytest.mark.parametrize(
    ("steps", "named"),
    [
        ([TESTS, SUBTRACTS], TESTS),
        ([SUBTRACTS, f"{TESTS} | tail -1"], f"{TESTS} | tail -1"),
        ([SUBTRACTS, f"{TESTS} 2>&1 | tail -1"], TESTS),
        ([SUBTRACTS, f"{TESTS}; echo done"], f"{TESTS}; echo done"),
    ],
    ids=["stale", "pipe", "part of a pipe", "sequence"],
)
def test_with_no_check_a_named_command_is_run_again_on_the_final_files(unchecked, steps, named):
    unchecked.activate(ONE_NODE).submit(*steps, named=[named])

    assert (unchecked.runs, unchecked.latest_review.reviewer) == ([("named", 1)], None)
    assert (unchecked.standing, unchecked.latest_review.verdict) == ("active", "revise")
    assert f"`{named}`, did not succeed (exit 1)" in unchecked.waiting[0]
    assert "No node is left" not in unchecked.waiting[0]
    assert "Orca sent this back by itself" in card(unchecked)
    unchecked.submit(ADDS).pass_laxly()  # the command that it named is kept
    assert (unchecked.standing, unchecked.task.result.proof) == ("complete", "checks_passed")


def test_only_a_command_that_the_agent_ran_and_that_can_fail_may_be_named(unchecked):
    agent = unchecked.activate(ONE_NODE).primary.begin()
    hiding = [f"{TESTS} || true", f"sh -c '{TESTS} | tail'", f"set +e; {TESTS}; true", f"{TESTS} &"]
    for command in (*hiding, "echo 'cat .env'", f"{TESTS} || exit 1"):
        agent.run(command)
    agent.run("cat .env", "Denied", exit_code=1)

    def report(*commands, name="c1"):
        named = [{"criterion_id": name, "command": each} for each in commands]
        return agent.call("task_report_node", node_id="n1", attempt=1, evidence="x", commands=named)

    assert report()["error"]["runtime_criteria_without_a_command"] == ["c1"]
    assert report(TESTS, name="c9")["error"]["unknown_criteria"] == ["c9"]
    assert report("cat .env")["error"]["commands_that_you_have_not_run_with_success"] == [
        "cat .env"
    ]
    assert report(*hiding)["error"]["commands_that_cannot_fail"] == sorted(hiding)
    assert unchecked.task.named_commands == []
    assert "job_id" in report(f"cd . && {TESTS}", f"{TESTS} || exit 1")


def test_an_earlier_nodes_command_is_run_again_at_the_end(unchecked):
    plan = {
        "criteria": [criterion("c1", "It adds"), criterion("c2", "It is tidy", "text")],
        "nodes": [node("n1", "Add", "c1"), node("n2", "Tidy", "c2")],
    }
    unchecked.activate(plan).submit(TESTS, named=[TESTS]).pass_laxly()
    unchecked.submit(SUBTRACTS, node_id="n2").pass_laxly()
    assert (unchecked.runs, unchecked.standing) == ([("named", 1)], "active")


def test_the_agent_and_the_reviewer_get_a_checks_output_without_its_colours(chat):
    chat.configure(check_command=f"printf '\\33[31mred\\33[39m and plain'\n{TESTS}")
    chat.activate(ONE_NODE).submit(SUBTRACTS)
    assert "\nred and plain\n" in chat.waiting[0]
    assert '"red and plain"' in chat.submit(ADDS).reviewer.brief.text


@pytest.mark.parametrize(
    ("steps", "caveat"),
    [
        ([DOUBLES, TESTS], None),
        ([DOUBLES, TESTS, "ls"], None),
        ([TESTS, "sleep 0.02; sed -i s/+/-/ calc.sh"], "files have changed since it ran"),
        ([TESTS, "sleep 0.02; rm tests/add.sh"], "files have changed since it ran"),
        ([SUBTRACTS, f"{TESTS} | tail"], "its exit status can hide a failure, as after a pipe"),
    ],
)
def test_where_nothing_can_be_run_only_a_fresh_plain_command_counts(unchecked, steps, caveat):
    Host.objects.update(sandbox_trouble="None here.")
    reviewer = unchecked.activate(ONE_NODE).submit(*steps).reviewer.begin()
    first = next(row for row in reviewer.brief.rows if row.get("tool"))

    answer = reviewer.call(DECIDE, **reviewer.brief.decision(cited=[first["seq"]]))
    reviewer.end()
    assert (first.get("caveat"), "error" in answer) == (caveat, bool(caveat))
    if not caveat:
        assert (unchecked.standing, unchecked.task.result.proof) == ("complete", "not_run")
        assert "reviewed, not run" in card(unchecked)
        assert "Orca did not repeat them" in card(unchecked)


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
    assert f"written in this task: {path}" in chat.waiting[0]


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


def test_the_brief_shows_the_whole_of_a_changed_function(chat):
    function = "long() {\n" + "".join(f"  echo {n}\n" for n in range(20)) + "}\n"
    chat.write({"long.sh": function})
    chat.activate(ONE_NODE).submit({"long.sh": function.replace("echo 19", "echo end")})
    assert "   echo 0" in chat.reviewer.brief.text.splitlines()


def test_adding_tests_never_waits_even_where_the_check_demands_coverage(chat):
    needs = "grep -q double tests/* || { echo Coverage threshold not met; exit 1; }"
    chat.configure(check_command=f"{TESTS}\n{needs}")
    more = {"tests/add.sh": TEST + NEW_TEST["tests/double.sh"]}
    chat.activate(ONE_NODE).submit(DOUBLES | more).pass_laxly()
    assert chat.runs[:3] == [("check", 0), ("old_tests", 1), ("old_tests", 0)]
    assert (chat.standing, chat.task.result.proof) == ("complete", "checks_passed")


def test_new_tests_that_pass_on_the_base_are_said_to_and_block_nothing(chat):
    chat.activate(ONE_NODE).submit(DOUBLES, {"tests/more.sh": TEST})
    assert chat.reviewer.brief.check("new_tests")["exit_code"] == 0
    assert chat.pass_laxly().standing == "complete"
    assert "The new tests pass without this work too" in card(chat)


def test_files_that_git_converts_are_not_taken_for_changes(chat):
    chat.write({".gitattributes": "*.txt text eol=crlf\n", "tests/data.txt": "a\r\n"})
    git(chat.folder, "add", "-A")
    git(chat.folder, "commit", "-m", "Data")
    chat.activate(ONE_NODE).submit(DOUBLES)
    assert chat.runs == [("check", 0)]


def test_only_the_user_waives_a_check_and_only_one_that_fails_on_the_base_too(chat):
    chat.activate(ONE_NODE).submit(SUBTRACTS)
    with refused("not_allowed"):
        chat.say("/task waive-check")

    chat.configure(check_command="exit 3")
    chat.submit(ADDS)
    assert chat.runs == [("check", 3), ("base", 3)]
    assert "It fails on the base too" in chat.waiting[0]
    assert "The check fails on the base too" in card(chat)
    chat.submit()
    assert (chat.standing, "Waive the check" in dock(chat)) == ("revisions", True)
    chat.say("/task waive-check")
    chat.submit(TESTS, named=[TESTS]).pass_laxly()
    assert (chat.standing, chat.task.result.proof) == ("complete", "check_waived")
    assert chat.task.events.get(what="check_waived").detail == "exit 3"


def test_a_node_that_passes_beside_a_failed_check_says_why(chat):
    chat.activate(PLAN).submit(SUBTRACTS, "true").pass_laxly()
    assert (chat.nodes[0], chat.latest_review.proof) == (("passed", 1), "check_failed")
    assert "The task cannot complete until it succeeds." in card(chat)


def test_a_change_of_the_files_outdates_the_result_everywhere_until_it_is_taken_back(chat, client):
    chat.activate(ONE_NODE).submit(DOUBLES).pass_laxly()
    client.force_login(chat.requester.user)

    def outdated():
        look_at_files(chat.primary.chat.worktree)
        task, panel = f"/api/v1/chats/{chat.primary.id}/task", f"/chats/{chat.primary.id}/tasks"
        drawn = (card(chat), dock(chat), client.get(panel).text, chat.latest_review.card.text)
        check = client.get(f"/api/v1/worktrees/{chat.primary.chat.worktree_id}/check").json()
        said = (client.get(task).json()["outdated"], check["outdated"])
        return {*said, *("outdated" in each for each in drawn)}

    git(chat.folder, "commit", "-am", "Double")
    chat.write({"deps": "ignored"})
    assert outdated() == {False}
    chat.write(SUBTRACTS)
    assert outdated() == {True}
    chat.write(DOUBLES)
    assert outdated() == {False}


def test_a_review_begins_with_the_request_and_the_diff_and_has_no_freeze(chat):
    chat.write(DOUBLES)
    chat.say("/review the doubling")
    chat.finish_checks()
    reviewer = chat.reviewer.begin()
    assert reviewer.brief["user_messages"][0]["text"] == "/review the doubling"
    assert reviewer.refused("task_review_check_plan")["code"] == "no_such_tool"

    defect = {
        "requirement": "It doubles",
        "status": "failed",
        "files": [{"path": "calc.sh", "line": 2}],
    }
    reviewer.do(DECIDE, verdict="revise", finding="It does not.", requirements=[defect])
    reviewer.end()
    assert chat.latest_review.outcomes.get().evidence[0]["excerpt"][1].startswith("double")


@pytest.mark.parametrize("how", ["retry-review", "resume"])
def test_a_review_that_goes_on_after_the_user_fixed_the_code_judges_the_new_files(chat, how):
    reviewer = chat.activate(ONE_NODE).submit({"notes": "old\n"}).reviewer.begin()
    reviewer.fail("Bad key", "signed_out") if how == "retry-review" else chat.say("/task pause")
    chat.write({"notes": "new\n"})
    chat.say(f"/task {how}")
    chat.finish_checks()
    assert "+new" in chat.reviewer.brief.text
    assert chat.pass_laxly().standing == "complete"


def test_a_repository_too_large_to_copy_is_still_reviewed_by_its_diff(unchecked):
    unchecked.set(snapshot_max_files=1)
    unchecked.activate(ONE_NODE).submit(DOUBLES, TESTS, named=[TESTS])
    assert (unchecked.runs, unchecked.reviewer.brief.diffs) == ([], ["calc.sh"])
    assert unchecked.pass_laxly().task.result.proof == "not_run"
