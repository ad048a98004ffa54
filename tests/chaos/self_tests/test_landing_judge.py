"""The judge of `make chaos-landings` finds each kind of harm, and none where there is none."""

import pytest

from tests.chaos.landings import plan
from tests.chaos.landings.judge import judge
from tests.chaos.landings.project import Project
from tests.chaos.landings.record import Branch, Record

PROMPT = "The merge queue has sent it back (round 1 of 2)."
COMMIT = "git add --all; git commit -qm More"


@pytest.fixture
def record(tmp_path):
    """One branch has landed, after a round with its agent."""
    project, piece = Project(tmp_path), plan.Piece("piece", log="logs/0")
    project.make(tmp_path, plan.first_files([piece]))
    project.run("git worktree add -q ../piece")
    project.run(f"{piece.script}; {COMMIT}", tmp_path / "piece")
    tip = project.run("git merge -q piece; git push -q; git rev-parse main")
    entry = {"state": "landed", "commit": tip, "reason": ""}
    worktree = {"path": tmp_path / "piece", "branch": "piece"}
    branch = Branch(piece, project, worktree, [entry], [{"text": PROMPT}], received=[PROMPT])
    return Record([project], [branch])


def broken(record) -> dict[str, int]:
    return {promise: len(cases) for promise, cases in judge(record).items() if cases}


def test_harm_in_the_repositories(record):
    [project] = record.projects
    assert broken(record) == {}

    project.run(f"echo gone > uses/red; {COMMIT}; git push -q; git reset -q --hard HEAD~")
    project.run("git push -q --force; git reflog expire --expire=all main")
    assert broken(record) == {"red bases": 1}  # which only the remote ever had, as far as is known

    project.run(f"rm work/piece; {COMMIT}")
    assert broken(record)["lost"] == 1
    project.run(f"{record.branches[0].piece.script}; {COMMIT}")
    project.run("git worktree add -q --detach ../left; touch stray ../piece/stray .git/index.lock")
    assert broken(record) == {"red bases": 1, "doubled": 2, "dirty checkouts": 4}


def test_harm_in_what_the_api_and_the_agents_say(record):
    [branch] = record.branches
    branch.project.run("git reset -q --hard HEAD~")
    branch.received.append(PROMPT)
    for state, code in [
        ("queued", None),
        ("needs_user", "conflict"),
        ("needs_user", "check_failed"),
    ]:
        branch.entries[0] |= {"state": state, "code": code, "rounds": 2}
        assert broken(record) == {"lost": 1, "doubled": 2}, code
