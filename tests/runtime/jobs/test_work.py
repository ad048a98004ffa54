"""The standing check that no work is lost. TEST_WORK_SEEDS runs more seeds than CI does."""

import os

import pytest

from sessions_app.git import changes
from sessions_app.git.snapshots import moving
from sessions_app.git.snapshots.store import Store
from sessions_app.git.snapshots.three_way import Reversal
from tests.runtime.jobs.work_machine import WorkMachine

SEEDS = int(os.environ.get("TEST_WORK_SEEDS", "4"))
MOVES = 40


@pytest.mark.parametrize("seed", range(SEEDS))
def test_no_work_is_lost_or_undone_and_the_panel_agrees_with_git(project, worker, seed):
    WorkMachine(project, seed).run(MOVES)


@pytest.mark.parametrize(
    ("part", "name", "broken", "moves", "verdict"),
    [
        (moving, "_move_index", lambda *_: None, "turn stage rewind", "The chat's work is left"),
        (Reversal, "keep", lambda *_: None, "turn edit edit edit rewind", "edit is undone"),
        (changes, "_staged", lambda _: [], "turn stage_only", "The panel disagrees"),
        (Store, "pin", lambda *_: None, "edit discard collect_garbage", "is lost"),
        (Store, "variables", {}, "edit", "It leaks"),
    ],
    ids=["index", "others", "panel", "saving", "leak"],
)
def test_the_check_fails_when_a_part_is_broken(
    project, worker, monkeypatch, part, name, broken, moves, verdict
):
    machine = WorkMachine(project, seed=0)
    monkeypatch.setattr(part, name, broken)
    with pytest.raises(AssertionError, match=verdict):
        machine.make(moves.split() * 5)
