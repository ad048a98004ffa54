"""The commands that an agent names as its proof."""

import sys

import pytest

from sessions_app.models import Host
from tests.reviews.checked_chat import ONE_NODE
from tests.reviews.proof.calculator import ADDS, DOUBLES, SUBTRACTS, TESTS
from tests.reviews.task_chat import card
from tests.support.supervised import criterion, node

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="bubblewrap runs only on Linux")

DECIDE = "task_review_decision"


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
