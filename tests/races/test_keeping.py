"""Keeping one entrant, and what becomes of the others."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from django.contrib.auth.models import User
from django.db import connection
from django.utils import timezone

from review_app.models import Entrant, Landing, Outlook, Overlap, Race
from sessions_app.actions.ledger import Requester
from sessions_app.actions.worktrees import operations
from sessions_app.models import HostJob
from sessions_app.rules.refusals import Refusal
from sessions_app.supervision import supervisor
from tests.races.track import BROKEN, GOOD, SQUARES
from tests.support import records
from tests.support.repositories import commit, contents, git, write_files


def refusal_of(action, *arguments, **more):
    with pytest.raises(Refusal) as refused:
        action(*arguments, **more)
    return refused.value.code


def test_one_can_land_before_the_rest_have_finished_and_their_work_can_be_had_back(track):
    kept, loser = track.start()
    kept.finish(GOOD)
    loser.agent.begin()
    commit(loser.folder, SQUARES)
    write_files(loser.folder, {"notes.txt": "Half done\n"})
    had = contents(loser.folder)
    track.work()

    twice = Requester(track.requester.user, "one press")
    assert track.keep(kept, True, twice) == track.keep(kept, True, twice)
    assert refusal_of(track.keep, kept, land=True) == "race_settled"
    assert refusal_of(track.judge_now) == "race_settled"
    track.work()
    assert Landing.objects.get().state == "landed"
    assert (track.folder / "calc.sh").read_text() == GOOD["calc.sh"]
    assert git(track.folder, "log", "-1", "--format=%s", kept.worktree.branch) == "Add double"
    assert (loser.shown["state"], loser.folder.exists()) == ("stopped", False)
    assert not HostJob.objects.open().exists()

    operations.recreate(track.requester, loser.worktree.id)
    track.work()
    assert contents(loser.folder) == had


def test_of_two_users_who_keep_different_ones_at_once_one_is_refused(track):
    track.set_check("")
    runners, together = track.run(GOOD, SQUARES), threading.Barrier(2)
    users = [track.requester, Requester(records.make_user("ada"))]

    def keep(runner, user):
        with closing(connection):
            together.wait()
            try:
                return track.keep(runner, requester=user)["chat"]
            except Refusal as refusal:
                return refusal.code

    with ThreadPoolExecutor() as pool:
        answers = list(pool.map(keep, runners, users))
    track.work()
    assert set(answers) == {str(Entrant.objects.get(is_kept=True).chat_id), "race_settled"}
    assert [each.folder.exists() for each in runners] == [a != "race_settled" for a in answers]


def test_only_the_files_that_passed_the_check_land_with_one_press(track):
    good, broken = track.run(GOOD, BROKEN)
    track.decide(good.place())
    before = git(track.folder, "rev-parse", "main")
    assert f'id="land-{broken.letter}"' not in track.page()
    assert refusal_of(track.keep, broken, land=True) == "not_passed"

    write_files(good.folder, {"unjudged.txt": "Slipped in\n"})
    supervisor().look_at_files(good.worktree)
    assert "Its files have changed since" in track.page()
    assert f'id="land-{good.letter}"' not in track.page()
    assert refusal_of(track.keep, good, land=True) == "files_changed"
    assert (track.race.is_settled, broken.agent.chat.archived_at) == (False, None)

    (good.folder / "unjudged.txt").unlink()
    supervisor().look_at_files(good.worktree)
    write_files(good.folder, {"unnoticed.txt": "Slipped in\n"})
    track.keep(good, land=True)
    track.work()
    assert (Landing.objects.get().state, Landing.objects.get().code) == (
        "needs_user",
        "files_changed",
    )
    assert git(track.folder, "rev-parse", "main") == before


def test_a_viewer_has_no_buttons_and_an_operator_can_keep_none(track):
    track.set_check("")
    runners = track.run(GOOD, SQUARES)
    track.decide(*(each.place() for each in runners))
    viewer = User.objects.create(username="viewer")
    track.repository.members.create(user=viewer, role="view")
    assert "double()" in track.page(viewer)
    assert "data-post" not in track.page(viewer)
    assert "data-post" in track.page()
    for action in ("keep", "judge"):
        route = f"/api/v1/races/{track.id}/{action}"
        assert (
            track.client(viewer).post(route, {"chat": None}, "application/json").status_code == 403
        )
    line = f'id="race-{track.id}"'
    assert line in track.client(viewer).get("/").text
    assert line not in track.client(User.objects.create(username="stranger")).get("/").text
    assert "It doubles." in track.client().get(f"/admin/review_app/race/{track.id}/change/").text

    track.keep(None)
    track.work()
    assert [each.worktree.state for each in runners] == ["removed", "removed"]
    assert line not in track.client().get("/").text


def test_a_race_that_is_called_off_at_once_starts_no_agent_and_leaves_no_worktree(track):
    runners = track.enter()
    assert refusal_of(track.keep, None) == "worktree_preparing"
    track.work()
    track.keep(None)
    track.work()
    assert [each.worktree.state for each in runners] == ["removed", "removed"]
    assert not any(each.agent.chat.messages.due() for each in runners)


def test_the_board_warns_of_no_conflict_between_entrants_until_the_race_is_settled(track):
    ids = [each.worktree.id for each in track.start()]
    for each in ids:
        Outlook.objects.create(worktree_id=each, changed_files=1, changed_at=timezone.now())
    Overlap.objects.create(outlook_id=ids[0], other_id=ids[1], files=["calc.sh"])
    assert "Would conflict" not in track.client().get("/").text
    Race.objects.update(is_settled=True)
    assert "Would conflict" in track.client().get("/").text
