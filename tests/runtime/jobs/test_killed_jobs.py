"""A real `kill -9` at every step of a job, one after another, and a second try."""

import json
from contextlib import ExitStack
from itertools import count
from pathlib import Path

import pytest
from django.db import connection

from orca_web.platform.data_folder import try_lock
from sessions_app.actions import jobs, workers
from sessions_app.actions.chats import rewinding
from sessions_app.actions.chats.importing import store_prompt
from sessions_app.actions.job_queue import claim_jobs
from sessions_app.actions.transaction import changing
from sessions_app.actions.worktrees import operations, saving
from sessions_app.git.browsing.reading import version_of
from sessions_app.git.snapshots.taking import Snapshots
from sessions_app.providers.contract import Prompt
from sessions_app.runtime.context import Context
from sessions_app.runtime.jobs.runner import run_job
from tests.support import records
from tests.support.repositories import contents, git, write_files

WORK = {"README.md": "Changed\n", "new/file": "1", ".env": "KEY=edited\n"}


pytestmark = pytest.mark.skipif(connection.vendor != "sqlite", reason="It is about the files.")


@pytest.fixture
def take_up(worker_host):
    """A whole worker takes a while to start and stop, so mostly its part is played here."""
    successor = records.make_worker(worker_host.repository.host)
    known = workers.known_migrations()
    lock = try_lock(worker_host.config.data.worker_lock(successor.id))

    def take_up_(begun, dead=None, by_a_whole_worker=False):
        workers.beat(successor.id, known)  # or on a slow machine it would count as gone
        if by_a_whole_worker:
            with ExitStack() as running:
                running.callback(worker_host.start_worker().stop)
                return jobs.outcome_of(begun)
        if dead:
            workers.retire(dead.id)
        for job_id in claim_jobs(successor.id, successor.host_id):
            run_job(Context(worker_host.config, worker_id=successor.id), job_id)
        return jobs.outcome_of(begun)

    with lock:
        yield take_up_


@pytest.fixture
def killed(project, worker_host, take_up):
    """Returns the job's outcome once it is taken up, or None if it has fewer steps than that."""
    runner = worker_host.start_worker_process(script="dying_jobs.py")

    def killed_(step, action, *arguments):
        doomed = records.make_worker(worker_host.repository.host)
        begun = action(worker_host.requester, *arguments)
        claim_jobs(doomed.id, doomed.host_id)
        runner.stdin.write(f"{begun['id']} {doomed.id} {step}\n".encode())
        runner.stdin.flush()
        if runner.stdout.readline() != b"killed\n":
            assert (jobs.find_job(begun["id"]).state, step > 10) == ("done", True)
            return None
        return take_up(begun, doomed, by_a_whole_worker=step % 8 == 0)

    return killed_


def test_a_removal_loses_no_file(project, killed):
    for step in count():
        worktree, folder = project.new_worktree()
        write_files(folder, WORK)
        if not (job := killed(step, operations.remove, worktree.id, True, worktree.branch)):
            break
        saved = job["result"]
        for name in ("README.md", "new/file"):
            assert project.stored("show", f"{saved['ref']}:{name}") == WORK[name].strip(), step
        assert Path(saved["folder"], ".env").read_text() == WORK[".env"], step
        assert (saved["warning"], folder.exists(), list(folder.parent.glob(".removing*"))) == (
            "",
            False,
            [],
        )
        assert git(project.folder, "branch", "--format=%(refname:short)") == "main"


def test_a_rewind_finishes_and_can_be_undone(project, worker_host, killed, take_up):
    transcript = [
        {"type": "user", "uuid": "first", "message": {"content": "first"}},
        {"type": "assistant", "uuid": "answer"},
        {"type": "user", "uuid": "second", "message": {"content": "second"}},
    ]
    write_files(
        worker_host.folder,
        {"home/.claude/projects/p/whole.jsonl": "\n".join(map(json.dumps, transcript))},
    )
    for step in count():
        worktree, folder = project.new_worktree()
        write_files(folder, {"old": "0", ".env": WORK[".env"]})
        snapshots = Snapshots(str(folder), worker_host.config.data.snapshots(worktree.id))
        earlier, chat = contents(folder), worker_host.new_chat(worktree)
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
        take_up(rewinding.undo(worker_host.requester, job["id"]))
        assert (contents(folder), chat.row.conversation_id) == (later, "whole"), step


def test_a_save_is_whole_and_leaves_nothing_beside_its_file(project, worker_host, take_up):
    runner = worker_host.start_worker_process(script="dying_jobs.py")
    worktree, folder = project.new_worktree()
    names = set(folder.iterdir())
    for step in count():
        doomed = records.make_worker(worker_host.repository.host)
        old, new = (folder / "README.md").read_bytes(), f"Step {step}\n"
        save = saving.save_file(project.requester, worktree.id, "README.md", new, version_of(old))
        claim_jobs(doomed.id, doomed.host_id)
        runner.stdin.write(f"{save['job']} {doomed.id} {step}\n".encode())
        runner.stdin.flush()
        was_killed = runner.stdout.readline() == b"killed\n"
        assert (folder / "README.md").read_bytes() in (old, new.encode()), step
        take_up({"id": save["job"]}, doomed)
        assert saving.version_after(save) == version_of(new.encode()), step
        assert ((folder / "README.md").read_text(), set(folder.iterdir())) == (new, names), step
        if not was_killed:
            break
    assert step > 5
