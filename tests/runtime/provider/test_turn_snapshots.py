import threading

import pytest
from django.db import transaction

from sessions_app.actions import jobs
from sessions_app.actions.chats import rewinding
from sessions_app.git.errors import GitError
from sessions_app.git.snapshots import restoring
from sessions_app.git.snapshots.taking import Snapshots
from sessions_app.models import HostJob
from tests.runtime.interference import wait_for_sweeps
from tests.support.product import wait_until
from tests.support.refusals import refused
from tests.support.repositories import write_files


@pytest.fixture
def place(project):
    worktree, folder = project.new_worktree()
    return project.worker_host.new_chat(worktree), folder


def test_each_turn_is_bracketed_even_if_its_agent_dies(place, project, worker):
    chat, folder = place
    agent = chat.begin_turn()
    write_files(folder, {"file": "first turn"})
    agent.end_turn()
    wait_until(lambda: chat.messages[0].tree_after, "the snapshot after")
    write_files(folder, {"file": "the user"})
    chat.send("second")
    agent.begin_turn()
    write_files(folder, {"file": "second turn"})
    agent.kill()
    wait_until(lambda: chat.messages[1].tree_after, "the snapshot after")
    first, second = chat.messages
    assert "file" not in project.stored("ls-tree", first.tree_before)
    trees = (first.tree_after, second.tree_before, second.tree_after)
    assert [project.stored("show", f"{t}:file") for t in trees] == [
        "first turn",
        "the user",
        "second turn",
    ]


def test_a_turn_that_changes_nothing_still_brings_the_users_edits_to_light(place, worker):
    chat, folder = place
    agent = chat.begin_turn()
    agent.end_turn()
    wait_until(lambda: chat.messages[0].tree_after, "the snapshot after")
    wait_for_sweeps()
    wait_until(lambda: not HostJob.objects.open().exists(), "the measuring to end")
    write_files(folder, {"file": "one\ntwo\n"})
    chat.send("second")
    agent.answer()
    wait_until(lambda: chat.row.worktree.lines_added == 2, "the user's lines to be counted")


@pytest.mark.parametrize(
    ("trouble", "said"), [("slow", "more than 0.1"), ("fails", "disk is full")]
)
def test_a_snapshot_in_trouble_is_skipped_and_said_so(
    place, worker_host, monkeypatch, trouble, said
):
    chat, _folder = place
    over = threading.Event()

    def take(*_):
        over.wait(None if trouble == "slow" else 0)
        raise GitError("git_failed", "The disk is full.")

    monkeypatch.setattr(Snapshots, "take", take)
    worker_host.start_worker({"snapshot_patience": 0.1} if trouble == "slow" else None)
    chat.begin_turn().end_turn()
    chat.wait_for_turns("completed")
    over.set()
    assert said in chat.texts("status")[0]
    with refused("no_snapshot"):
        rewinding.rewind(worker_host.requester, chat.messages[0].id, "files")


def test_a_rewind_is_refused_while_any_chat_in_the_worktree_works(place, project, worker):
    chat, folder = place
    chat.begin_turn().end_turn()
    chat.wait_for_turns("completed")
    write_files(folder, {"new": ""})
    project.worker_host.new_chat(chat.row.worktree).begin_turn("Tidy up")
    with refused("worktree_busy", "Tidy up"):
        project.do(rewinding.rewind, chat.messages[0].id, "files")
    assert (folder / "new").exists()


def test_a_send_waits_for_a_rewind_and_starts_from_its_files(
    place, worker_host, worker, monkeypatch
):
    chat, folder = place
    agent = chat.begin_turn()
    write_files(folder, {"new": ""})
    agent.end_turn()
    chat.wait_for_turns("completed")
    reached, go, real = threading.Event(), threading.Event(), restoring.restore
    monkeypatch.setattr(
        restoring, "restore", lambda *a, **k: (reached.set(), go.wait(), real(*a, **k))
    )
    begun = rewinding.rewind(worker_host.requester, chat.messages[0].id, "files")
    reached.wait()
    chat.send("second")
    wait_for_sweeps()
    agent.sync()
    assert (agent.received, chat.shown["waiting_on"]["code"]) == (["first"], "worktree_preparing")
    go.set()
    jobs.outcome_of(begun)
    agent.answer()
    assert chat.messages[1].tree_before == chat.messages[0].tree_before


def test_a_stale_wake_takes_no_snapshot_for_a_later_message(place, project, worker):
    chat, folder = place
    agent = chat.begin_turn()
    agent.end_turn()
    wait_until(lambda: chat.messages[0].tree_after, "the snapshot after")
    wait_for_sweeps()
    worker.wake(chat.id)
    wait_for_sweeps()
    write_files(folder, {"file": "the user"})
    chat.send("second")
    agent.begin_turn()
    assert project.stored("show", f"{chat.messages[1].tree_before}:file") == "the user"


def test_a_snapshot_has_what_was_written_while_its_message_was_being_stored(place, project, worker):
    chat, folder = place
    agent = chat.begin_turn()
    agent.end_turn()
    wait_until(lambda: chat.messages[0].tree_after, "the snapshot after")
    with transaction.atomic():
        chat.send("second")
        write_files(folder, {"late": ""})
    agent.begin_turn()
    assert "late" in project.stored("ls-tree", chat.messages[1].tree_before)
