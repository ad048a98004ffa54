"""What the reviewer is given."""

import sys

import pytest

from tests.reviews.checked_chat import ONE_NODE, PLAN
from tests.reviews.proof.calculator import ADDS, DOUBLES, NEW_TEST, SUBTRACTS, TESTS

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="bubblewrap runs only on Linux")

DECIDE = "task_review_decision"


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


def test_the_agent_and_the_reviewer_get_a_checks_output_without_its_colours(chat):
    chat.configure(check_command=f"printf '\\33[31mred\\33[39m and plain'\n{TESTS}")
    chat.activate(ONE_NODE).submit(SUBTRACTS)
    assert "\nred and plain\n" in chat.waiting[0]
    assert '"red and plain"' in chat.submit(ADDS).reviewer.brief.text


def test_the_brief_shows_the_whole_of_a_changed_function(chat):
    function = "long() {\n" + "".join(f"  echo {n}\n" for n in range(20)) + "}\n"
    chat.write({"long.sh": function})
    chat.activate(ONE_NODE).submit({"long.sh": function.replace("echo 19", "echo end")})
    assert "   echo 0" in chat.reviewer.brief.text.splitlines()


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
