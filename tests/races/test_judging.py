"""What the judge is told, what it may decide, and what happens if it does not."""

import json
import re
import time

import pytest
from django.utils import timezone

from review_app.models import Check, Race
from review_app.races import actions
from review_app.races.store import STEP
from sessions_app.actions import spending
from sessions_app.actions.chats import handing_over
from sessions_app.actions.worktrees import operations
from sessions_app.models import HostJob
from sessions_app.providers import events
from sessions_app.supervision import supervisor
from tests.races.track import ADD, BROKEN, GOOD, SQUARES, Runner
from tests.support.repositories import write_files

AGENTS = re.compile("claude|codex|opencode|anthropic|openai", re.IGNORECASE)
EARLIER = None  # in place of a letter, for the tests as they were
NOSY = "pwd; git branch --all; git log --all; env; sh run.sh"


def trials_of(runner):
    return {each["tests_of"]: each["succeeded"] for each in runner.shown["trials"]}


def test_each_ones_tests_are_run_on_the_others_and_the_judge_ranks_them_blind(track):
    track.set_check(NOSY)
    weakens = {"tests/add.sh": "true\n", "tests/mine.sh": "false\n"}
    good, squares, broken = track.run(GOOD, SQUARES, BROKEN | weakens)
    assert trials_of(good) == {EARLIER: True, squares.letter: True, broken.letter: False}
    assert trials_of(squares) == {EARLIER: True, good.letter: False, broken.letter: False}
    assert trials_of(broken) == {}

    judge = track.judge.begin()
    assert f"With the tests of entrant {good.letter}, the check fails" in judge.told
    assert str(squares.folder) in judge.told
    assert f"# Entrant {broken.letter}" not in judge.told
    reads = [{}, {"path": "calc.sh"}, {"diff": True}, {"path": f"{good.folder}/calc.sh"}]
    listing, file, diff, by_whole_path = (
        judge.do("race_read", entrant=good.letter, **each)["text"] for each in reads
    )
    assert "tests/double.sh" in listing
    assert file == by_whole_path == GOOD["calc.sh"].strip()
    assert "+double()" in diff
    own = [supervisor().instructions(judge.chat), json.dumps(supervisor().tools(judge.chat))]
    branches = [each.worktree.branch for each in (good, squares, broken)]
    told = " ".join([judge.told, listing, file, diff, *own, *branches])
    assert not AGENTS.search(re.sub("PATH=.*", "", told))

    assert judge.refused("race_read", entrant=broken.letter)["code"] == "no_such_entrant"
    for ranking in ([broken, good, squares], [good], [good, good]):
        placed = [each.place() for each in ranking]
        assert (
            judge.refused("race_decision", summary="So.", ranking=placed)["code"] == "bad_ranking"
        )
    track.decide(good.place(), squares.place(good_enough=False))
    assert [each.shown["rank"] for each in (good, squares, broken)] == [1, None, None]
    assert good.shown["citations"] == [
        {"path": "calc.sh", "line": 2, "quote": "double() { add $1 $1; }"}
    ]
    assert track.judge.chat.lease.released


def test_only_words_of_the_entrants_own_files_can_be_cited_and_none_may_be_good_enough(track):
    track.set_check("")
    good, broken = track.run(GOOD, BROKEN)
    judge, removed = track.judge.begin(), broken.place(good_enough=False, quote=ADD.strip())
    assert "The project has no check" in judge.told
    assert "the repository has no check" in track.page()
    wrong = [{"quote": "triple()"}, {"quote": "$1 - $2"}, {"path": "gone.sh"}, {"path": "../x"}]
    for cited in wrong:
        refusal = judge.refused(
            "race_decision", summary="So.", ranking=[good.place(**cited), removed]
        )
        assert refusal["code"] == "bad_citation"
    uncited = [good.place() | {"citations": []}, removed]
    assert judge.refused("race_decision", summary="So.", ranking=uncited)["code"] == "bad_arguments"

    track.decide(good.place(good_enough=False), removed)
    assert track.outcome == ("finished", "none_good_enough")
    assert (good.shown["rank"], broken.shown["citations"][0]["line"]) == (None, 0)
    assert not Check.objects.exists()


def test_a_judge_that_does_not_decide_leaves_the_race_unjudged_and_says_why(track):
    track.set_check("")
    good, _idle = track.run(GOOD, {})

    def answers_in_prose():
        for _try in range(3):
            judge = track.judge.begin()
            judge.say("A is the best.")
            judge.end()
            track.work()
        assert "race_decision" in judge.told

    def is_silent():
        track.judge.begin()
        track.let_pass(minutes=10)

    def looks_around():
        track.judge.begin().run("git log")
        decision = {"summary": "So.", "ranking": [good.place()]}
        assert track.judge.refused("race_decision", **decision)["code"] == "outside_tool"

    for misbehave, why in [
        (answers_in_prose, "ended without a decision"),
        (is_silent, "ran out of time"),
        (lambda: track.judge.begin().fail("No credit is left."), "No credit is left."),
        (looks_around, "may know who wrote which"),
    ]:
        misbehave()
        track.work()
        assert (track.outcome, good.shown["rank"]) == (("finished", "unjudged"), None)
        assert why in track.race.summary
        assert f'id="land-{good.letter}"' in track.page()
        track.judge_now()
        track.work()
    track.decide(good.place())
    assert good.shown["rank"] == 1


def test_judging_again_takes_the_files_as_they_are_and_shuts_out_the_old_judge(track):
    first, second = track.run(GOOD, SQUARES)
    old = track.judge.begin()
    first.set(reviewer_model="opencode")  # so no other takes its place
    track.move_back(minutes=10)
    track.step()
    write_files(first.folder, BROKEN)
    track.judge_now()
    late = {"summary": "Late.", "ranking": [first.place(), second.place()]}
    assert old.refused("race_decision", **late)["code"] == "review_closed"
    track.work()
    assert track.judge.chat.agent == "opencode"
    track.decide(second.place())
    assert (first.shown["check_succeeded"], first.shown["rank"]) == (False, None)
    assert (second.shown["rank"], trials_of(second)) == (1, {EARLIER: True, first.letter: False})


def test_one_that_passes_while_the_tests_are_being_tried_has_those_called_off(track):
    first, second, late = track.start("claude", "codex", "opencode")
    first.finish(GOOD)
    second.finish(SQUARES)
    track.work()
    track.move_back(minutes=1)
    track.step()
    under_way = list(Check.objects.filter(purpose="trial", state="queued"))
    late.finish(GOOD)
    track.step()
    track.run_jobs("users_check")
    track.step()
    assert [Check.objects.get(id=each.id).state for each in under_way] == ["cancelled"] * 4
    track.step()
    assert trials_of(late).keys() == {EARLIER, first.letter, second.letter}


def test_a_judge_at_its_usage_limit_is_replaced_by_the_agent_of_another_that_passed(track):
    track.set_check("")
    runners, asked = track.run(GOOD, SQUARES), []
    for _each in runners:
        assert track.race.state == "judging"
        asked.append(track.judge.chat.agent)
        track.judge.begin().fail("The limit is reached.", "rate_limited")
        track.work()
    assert (sorted(asked), track.outcome) == (["claude", "codex"], ("finished", "unjudged"))
    assert "The limit is reached." in track.page()


@pytest.mark.parametrize("standing", [False, True])
def test_a_race_whose_only_judge_met_a_limit_is_judged_at_the_reset(track, standing):
    track.set_check("")
    spending.choose_going_on(track.requester, standing)
    good, _idle = track.run(GOOD, {})
    limit = events.Failure("rate_limited", "The limit is reached.", int(time.time()) + 3600)
    track.judge.begin().end("failed", limit)
    track.work()
    if not standing:
        assert "Judge at the reset" in track.page()
        actions.judge_now(track.requester, track.id, True)
    assert HostJob.objects.get(kind=STEP).run_after.timestamp() == limit.resets_at
    track.work()
    assert (track.outcome, "Will be judged" in track.page()) == (("finished", "unjudged"), True)
    Race.objects.update(judge_again_at=timezone.now())
    track.work()
    track.decide(good.place())
    assert (good.shown["rank"], HostJob.objects.filter(kind=STEP).count()) == (1, 0)


def test_an_entrant_that_is_handed_over_is_judged_by_its_successors_work(track):
    track.set_check("")
    limited, idle = track.start()
    limited.agent.begin().fail("The limit is reached.", "rate_limited")
    idle.finish({})
    track.work()
    assert track.outcome == ("finished", "none_good_enough")
    chat = handing_over.hand_over(track.requester, limited.id, "codex", {})["id"]
    track.work()
    successor = Runner(track, chat)
    successor.finish(GOOD)
    track.work()
    track.decide(successor.place())
    assert (successor.shown["rank"], successor.row.chat.title) == (1, "Codex · Add double")


def test_the_rest_are_judged_when_the_worktree_that_the_judge_belongs_to_is_removed(track):
    track.set_check("")
    runners, first = track.run(GOOD, SQUARES), track.judge.begin()
    [left] = [each for each in runners if each.id != str(first.chat.parent_id)]
    for each in (first, *(runner.agent for runner in runners)):
        each.exit()  # as the removal has them do
    operations.remove(track.requester, first.chat.worktree_id, True, None)
    track.work()
    assert track.race.judge_id != first.id
    track.decide(left.place())
    assert left.shown["rank"] == 1


def test_what_the_judge_costs_is_no_part_of_an_entrants_cost(track):
    track.set_check("")
    good, idle = track.start()
    idle.finish({})
    write_files(good.folder, GOOD)
    good.agent.begin().end(usage=events.Usage(10, 5, conversation_cost_usd=0.25))
    track.work()
    judge = track.judge.begin()
    judge.do("race_decision", summary="So.", ranking=[good.place()])
    judge.end(usage=events.Usage(10, 5, conversation_cost_usd=2))
    track.work()
    assert good.shown["usage"]["cost_usd"] == 0.25
    assert "$2.00" in track.page()
