"""From the start of a race until its judge is asked."""

import shutil

from review_app.models import Check, Race
from sessions_app.actions.deleting import operations as deleting
from sessions_app.models import HostJob, Operation
from sessions_app.providers import events
from tests.actions.world import WORKER_LOST
from tests.races.track import BROKEN, GOOD, SQUARES
from tests.reviews.checked_chat import ONE_NODE
from tests.support.repositories import commit, git, write_files

MAKE = events.ToolCall("Bash", "command", "make")


def test_all_start_from_one_commit_though_the_base_moves(track):
    runners, start = track.enter(), git(track.folder, "rev-parse", "main")
    commit(track.folder, {"later.txt": "Later\n"})
    track.work()
    assert [git(each.folder, "rev-parse", "HEAD") for each in runners] == [start, start]
    assert [each.worktree.base for each in runners] == ["main", "main"]
    assert [each.agent.begin().told for each in runners] == ["Add double", "Add double"]


def test_a_hung_entrant_holds_up_the_rest_for_a_minute_and_is_judged_if_it_passes_later(track):
    track.set_check("")
    quick, slow = track.start()
    slow.agent.begin()
    track.let_pass(minutes=30)  # silence alone is no fault
    quick.finish(SQUARES)
    track.work()
    assert track.race.state == "running"
    assert f'id="land-{quick.letter}"' in track.page()

    track.let_pass(minutes=1)
    track.decide(quick.place())
    assert (track.outcome, quick.shown["rank"]) == (("finished", "ranked"), 1)
    assert slow.agent.chat.in_turn
    assert "The race did not wait for it" in track.page()

    slow.finish(GOOD)
    track.work()
    track.decide(slow.place(), quick.place())
    assert (slow.shown["rank"], quick.shown["rank"]) == (1, 2)
    assert not HostJob.objects.open().exists()


def test_one_that_never_falls_silent_is_waited_for_ten_minutes_and_stopped_at_the_limit(track):
    track.set_check("")
    done, busy = track.start()
    done.finish(GOOD)
    busy.agent.begin()
    track.work()
    for minutes, state in [(9, "running"), (1, "judging")]:
        track.move_back(minutes=minutes)
        busy.agent.say("Still thinking.")
        track.work()
        assert track.race.state == state
    track.decide(done.place())
    track.let_pass(hours=2)
    track.work()
    assert (busy.shown["state"], busy.agent.chat.in_turn) == ("stopped", False)
    assert "time limit" in busy.shown["cause"]
    assert done.shown["rank"] == 1


def test_entrants_that_fail_say_why_and_hold_up_nobody(track):
    track.set_check("")
    done, failed, unreadable = track.start("claude", "codex", "opencode")
    done.finish(GOOD)
    failed.agent.begin().fail("The model is overloaded.")
    unreadable.finish(GOOD)
    shutil.rmtree(unreadable.folder)
    track.work()
    track.decide(done.place())
    assert [each.shown["state"] for each in (failed, unreadable)] == ["failed", "failed"]
    assert "The model is overloaded." in track.page()
    assert unreadable.shown["cause"]
    assert done.shown["rank"] == 1


def test_with_none_that_passes_no_judge_is_asked_until_one_is_mended(track):
    broken, idle = track.run(BROKEN, {})
    assert (track.outcome, track.race.judge) == (("finished", "none_good_enough"), None)
    assert "No entrant passed the check." in track.page()
    in_french = track.client().get(f"/races/{track.id}?body", headers={"Accept-Language": "fr"})
    assert "Aucun" in in_french.text.partition('id="race-summary"')[2].partition("</div>")[0]
    assert "It finished with no changes." in track.page()
    assert (broken.shown["check_succeeded"], idle.shown["check_succeeded"]) == (False, None)

    broken.say("Mend it")
    broken.finish(GOOD)
    track.work()
    track.decide(broken.place())
    assert (broken.shown["rank"], idle.shown["rank"]) == (1, None)


def test_one_that_waits_for_an_approval_says_so_and_holds_up_nobody(track):
    track.set_check("")
    done, asking = track.start()
    asking.agent.begin().hear(events.RequestOpened("r", "approval", MAKE))
    done.finish(GOOD)
    track.work()
    track.let_pass(minutes=1)
    track.decide(done.place())
    assert (done.shown["rank"], asking.agent.chat.status) == (1, "needs_input")
    assert "Needs you" in track.page()


def test_a_user_can_stop_the_rest_and_one_that_has_just_finished_keeps_its_place(track):
    track.set_check("")
    done, slow = track.start()
    slow.agent.begin()
    done.finish(GOOD)
    track.judge_now()
    track.work()
    track.decide(done.place())
    assert (slow.shown["state"], slow.agent.chat.in_turn) == ("stopped", False)
    assert done.shown["rank"] == 1


def test_a_check_that_is_set_during_the_race_is_run_on_those_that_had_finished(track):
    track.set_check("")
    broken, good = track.start()
    broken.finish(BROKEN)
    track.work()
    track.set_check("sh run.sh")
    good.finish(GOOD)
    track.work()
    assert (broken.shown["check_succeeded"], good.shown["check_succeeded"]) == (False, True)
    assert f"Entrant {broken.letter}" not in track.judge.begin().told


def test_a_task_is_an_entrant_until_its_last_review_has_passed(track):
    working, stuck = track.start(text="/task Add double", approves_plans=True)
    assert str(track.race) == "Add double"
    stuck.say("/task pause")
    working.tick()
    working.submit_plan(ONE_NODE, objective="").review()

    def work(agent):
        write_files(working.folder, GOOD)
        agent.run()

    working.report(work=work)
    while working.task.phase != "complete":
        track.work()
        assert working.shown["state"] == "running"
        working.tick()
        if working.latest_review.reviewer_id:
            reviewer = working.reviewer.begin()
            reviewer.do("task_review_decision", **reviewer.brief.lax_pass())
            reviewer.end()
    track.work()
    assert "<objective>\nAdd double\n" in track.judge.begin().told
    track.decide(working.place())
    assert (working.shown["rank"], stuck.shown["state"]) == (1, "failed")


def test_a_race_goes_on_from_where_a_killed_worker_left_it(track):
    done, cut_off = track.start()
    done.finish(GOOD)
    cut_off.agent.begin().exit(WORKER_LOST)
    track.step()
    Check.objects.update(state="running")
    HostJob.objects.open().update(tries=1)
    track.work()
    assert (done.shown["check_succeeded"], cut_off.shown["state"]) == (True, "failed")

    track.judge.begin().exit(WORKER_LOST)
    track.work()
    assert f"# Entrant {done.letter}" in track.judge.begin().told
    track.decide(done.place())
    assert done.shown["rank"] == 1


def test_a_race_outlasts_the_chat_that_its_judge_belonged_to_but_not_its_last_chat(track):
    track.set_check("")
    runners = track.run(GOOD, SQUARES)
    owner = track.judge.begin().chat.parent_id
    [left] = [each for each in runners if each.id != str(owner)]
    deleting.delete_chat(track.requester, owner)
    track.work()
    track.decide(left.place())
    assert left.shown["rank"] == 1

    deleting.delete_chat(track.requester, left.id)
    assert not Race.objects.exists()
    assert Operation.objects.get(kind="start_race").erased_at


def test_a_race_goes_with_its_repository_and_leaves_no_job(track):
    for each in track.start():
        each.finish({})
    deleting.remove_repository(track.requester, track.repository.id)
    for _job in HostJob.objects.filter(kind="race"):
        track.step()
    assert not Race.objects.exists()
    assert not HostJob.objects.filter(kind="race").exists()
