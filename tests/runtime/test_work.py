"""The standing check that no work is lost. TEST_WORK_SEEDS runs more seeds than CI does."""

import os

import pytest

from tests.runtime.work_machine import WorkMachine

SEEDS = int(os.environ.get("TEST_WORK_SEEDS", "4"))
MOVES = 40


@pytest.mark.parametrize("seed", range(SEEDS))
def test_no_work_is_lost_or_undone_and_the_panel_agrees_with_git(project, worker, seed):
    WorkMachine(project, seed).run(MOVES)
