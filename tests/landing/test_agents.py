"""An entry that goes back to its agent."""

from review_app.controller.landings import drafted_message
from review_app.landing.actions import changed_tests
from tests.landing.merge_queue import LOG, RENAMES, USES_THE_OLD_NAME
from tests.support.product import wait_until
from tests.support.refusals import refused
from tests.support.repositories import commit, git, write_files


def keep_both(branch):
    lines = (branch.folder / LOG).read_text().splitlines(keepends=True)
    write_files(branch.folder, {LOG: "".join(each for each in lines if each[0] not in "<=>")})


def test_three_that_conflict_in_one_file_each_need_one_round_at_most(queue):
    branches = [queue.branch({LOG: f"# Changes\n{n}\n"}).give_an_agent() for n in range(3)]
    queue.land_together(*branches)
    first, second, third = branches
    wait_until(lambda: f"waits for “{second.name}”" in third.landing.reason, "the third to wait")

    for branch, earlier in ((second, first), (third, second)):
        prompt = branch.prompt()
        assert (f"- {LOG}" in prompt, f"Work of {earlier.name}" in prompt) == (True, True)
        assert branch.landing.state == "with_agent"
        keep_both(branch)
        branch.agent.end_turn()
        assert branch.wait_for("landed").rounds == 1
    assert sorted((queue.folder / LOG).read_text().splitlines()) == ["# Changes", "0", "1", "2"]
    assert git(queue.folder, "rev-list", "--first-parent", "-3", "main").split() == [
        each.landing.commit for each in reversed(branches)
    ]
    assert [git(each.folder, "status", "--porcelain") for each in branches] == [""] * 3
    wait_until(lambda: "Landed on “main”" in third.chat.texts("status")[-1], "its notice")


def test_markers_never_land_and_after_two_rounds_it_needs_the_user(queue):
    branch = queue.branch({LOG: "Theirs\n"}).give_an_agent()
    before = commit(queue.folder, {LOG: "Ours\n"})
    branch.land()
    assert "round 1 of 2" in branch.prompt()
    branch.agent.end_turn()
    assert "round 2 of 2" in branch.prompt()
    git(branch.folder, "commit", "--all", "--no-edit")
    branch.agent.end_turn()
    stopped = branch.wait_for("needs_user")
    assert (stopped.code, stopped.conflicts, queue.tip) == ("conflict", [LOG], before)

    branch.retry()
    assert "round 1 of 2" in branch.prompt()
    keep_both(branch)
    branch.agent.end_turn()
    branch.wait_for("landed")
    assert (queue.folder / LOG).read_text() == "Theirs\nOurs\n"


def test_a_failed_check_is_mended_and_a_weakened_test_is_put_to_the_user(queue):
    branch = queue.branch(USES_THE_OLD_NAME).give_an_agent()
    before = commit(queue.folder, RENAMES, "Rename add to plus")
    branch.land()
    prompt = branch.prompt()
    assert ("add: not found" in prompt, "Rename add to plus" in prompt) == (True, True)
    write_files(branch.folder, {"tests/triple.sh": "true\n"})
    branch.agent.end_turn()
    asking = branch.wait_for("needs_user")
    assert (list(changed_tests(asking)), queue.tip) == (["tests/triple.sh"], before)

    branch.take_out()
    branch.land()
    assert branch.wait_for("needs_user").code == "tests_changed"
    write_files(branch.folder, {"tests/add.sh": "test $(minus 2 2) = 0 || true\n"})
    commit(branch.folder, {"calc.sh": "plus() { echo 0; }\n"})
    branch.retry(approve_tests=True)
    assert list(changed_tests(branch.wait_for("needs_user"))) == ["tests/add.sh"]

    mended = {"triple.sh": USES_THE_OLD_NAME["triple.sh"].replace("add", "plus")}
    commit(branch.folder, USES_THE_OLD_NAME | RENAMES | mended | {"tests/new.sh": "true\n"})
    branch.retry()
    assert branch.wait_for("landed").last_check.succeeded


def test_a_conflict_in_a_test_is_not_resolved_by_dropping_one_sides_case(queue):
    ours, theirs = "test $(add 2 2) = 4\ntest ! -e theirs\n", "test $(add 2 2) = 4\ntrue\n"
    branch = queue.branch({"tests/add.sh": theirs, "theirs": "1"}).give_an_agent()
    commit(queue.folder, {"tests/add.sh": ours})
    branch.land()
    branch.prompt()
    write_files(branch.folder, {"tests/add.sh": theirs})
    branch.agent.end_turn()
    assert list(changed_tests(branch.wait_for("needs_user"))) == ["tests/add.sh"]
    branch.retry(approve_tests=True)
    branch.wait_for("landed")


def test_work_in_progress_is_neither_committed_half_done_nor_swept_along(queue):
    branch = queue.branch().give_an_agent()
    branch.chat.send("Go on")
    branch.prompt()
    write_files(branch.folder, {"half": "1"})
    branch.land(commit=True)
    wait_until(lambda: "when its agent has finished" in branch.landing.reason, "it to wait")
    with refused("already_landing"):
        branch.merge()
    write_files(branch.folder, {"rest": "1"})
    branch.agent.end_turn()
    branch.wait_for("landed")
    assert git(queue.folder, "show", "--name-only", "--format=%s").split("\n") == [
        *(f"Do {branch.name}", "", "half", "rest")
    ]

    branch.chat.send("Now the log")
    branch.agent.answer()
    branch.chat.wait_for_turns(*["completed"] * 3)
    assert drafted_message(branch.worktree) == "Now the log"
    commit(branch.folder, {LOG: "Theirs\n"})
    commit(queue.folder, {LOG: "Ours\n"})
    write_files(branch.folder, {"left out": "1"})
    branch.land()
    assert "has other work in it" in branch.wait_for("needs_user").reason
    assert (git(branch.folder, "status", "--short"), len(branch.chat.messages)) == (
        '?? "left out"',
        3,
    )


def test_what_is_asked_for_during_a_mend_does_not_land_with_it_unasked(queue):
    branch = queue.branch({LOG: "Theirs\n"}).give_an_agent()
    before = commit(queue.folder, {LOG: "Ours\n"})
    branch.land()
    branch.prompt()
    branch.chat.wait_for_turn()
    branch.chat.send("Now try something else")
    keep_both(branch)
    branch.agent.end_turn()
    branch.prompt()
    write_files(branch.folder, {"experiment": "1"})
    branch.agent.end_turn()
    assert (branch.wait_for("needs_user").code, queue.tip) == ("mixed_work", before)
    branch.retry()
    branch.wait_for("landed")


def test_a_turn_that_fails_lands_nothing_and_taking_it_out_stops_the_agent(queue):
    branch = queue.branch({LOG: "Theirs\n"}).give_an_agent()
    before = commit(queue.folder, {LOG: "Ours\n"})
    branch.land()
    branch.prompt()
    branch.agent.fail_turn("Overloaded")
    assert branch.wait_for("needs_user").code == "agent_unfinished"

    branch.retry()
    branch.prompt()
    branch.chat.wait_for_turn()
    branch.take_out()
    branch.agent.reply(branch.agent.expect("interrupt"))
    keep_both(branch)
    branch.agent.end_turn()
    branch.chat.wait_for(status="idle")
    assert (branch.landing.state, queue.tip) == ("cancelled", before)


def test_a_file_that_always_had_markers_can_land(queue):
    example = "<<<<<<< as in this example\n\n\n\n\n"
    commit(queue.folder, {LOG: example})
    branch = queue.branch({LOG: example + "Theirs\n"}).give_an_agent()
    commit(queue.folder, {LOG: example + "Ours\n"})
    branch.land()
    branch.prompt()
    write_files(branch.folder, {LOG: example + "Both\n"})
    git(branch.folder, "add", LOG)
    branch.agent.end_turn()
    assert branch.wait_for("landed").rounds == 1
