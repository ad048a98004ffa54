"""A real `kill -9` at every step of a job, one after another, and a real worker to take it up."""

import json
from itertools import count
from pathlib import Path

import pytest
from django.db import connection

from sessions_app.actions import jobs, rewinding, worktrees
from sessions_app.actions.changes import changing
from sessions_app.actions.importing import store_prompt
from sessions_app.git.snapshots import Snapshots
from sessions_app.providers.contract import Prompt
from tests.support import records
from tests.support.repositories import contents, git, write_files

WORK = {"README.md": "Changed\n", "new/file": "1", ".env": "KEY=edited\n"}


pytestmark = pytest.mark.skipif(connection.vendor != "sqlite", reason="It is about the files.")


@pytest.fixture
def killed(project, stage):
    """Returns the job's outcome once it is taken up, or None if it has fewer steps than that."""
    runner = stage.start_worker_process(script="dying_jobs.py")

    def killed_(step, action, *arguments):
        doomed = records.make_worker(stage.repository.host)
        begun = action(stage.asker, *arguments)
        jobs.claim_jobs(doomed.id, doomed.host_id)
        runner.stdin.write(f"{begun['id']} {doomed.id} {step}\n".encode())
        runner.stdin.flush()
        if runner.stdout.readline() != b"killed\n":
            print(f"It has {step} steps.")
            assert (jobs.find_job(begun["id"]).state, step > 15) == ("done", True)
            return None
        successor = stage.start_worker()
        try:
            return jobs.outcome_of(begun)
        finally:
            successor.stop()

    return killed_


def test_a_removal_loses_no_file(project, killed):
    for step in count():
        worktree, folder = project.new_worktree()
        write_files(folder, WORK)
        if not (job := killed(step, worktrees.remove, worktree.id, True, worktree.branch)):
            break
        saved = job["result"]
        for name in ("README.md", "new/file"):
            assert git(project.folder, "show", f"{saved['ref']}:{name}") == WORK[name].strip(), step
        assert Path(saved["folder"], ".env").read_text() == WORK[".env"], step
        assert (saved["warning"], folder.exists(), list(folder.parent.glob(".removing*"))) == (
            "",
            False,
            [],
        )
        assert git(project.folder, "branch", "--format=%(refname:short)") == "main"


def test_a_rewind_finishes_and_can_be_undone(project, stage, killed):
    transcript = [
        {"type": "user", "uuid": "first", "message": {"content": "first"}},
        {"type": "assistant", "uuid": "answer"},
        {"type": "user", "uuid": "second", "message": {"content": "second"}},
    ]
    write_files(
        stage.folder,
        {"home/.claude/projects/p/whole.jsonl": "\n".join(map(json.dumps, transcript))},
    )
    for step in count():
        worktree, folder = project.new_worktree()
        write_files(folder, {"old": "0", ".env": WORK[".env"]})
        snapshots = Snapshots(str(folder), stage.config.data.snapshots(worktree.id))
        earlier, chat = contents(folder), stage.new_chat(worktree)
        with changing(chat.id) as row:
            rewinding.continue_from(row, "whole")
            for name in ("first", "second"):
                store_prompt(row, Prompt(name, name), "whole", row.created_at)
            row.messages.update(tree_before=snapshots.take("turn").tree)
        (folder / "old").unlink()
        write_files(folder, WORK)
        later = contents(folder)

        if not (job := killed(step, rewinding.rewind, chat.messages[1].id, "both")):
            break
        assert contents(folder) == earlier, step
        assert [item.kind for item in chat.row.shown_items.order_by("seq")] == ["user", "status"]
        assert chat.row.conversation_id not in ("", "whole")
        worker = stage.start_worker()
        project.do(rewinding.undo, job["id"])
        worker.stop()
        assert (contents(folder), chat.row.conversation_id) == (later, "whole"), step
