"""Which turns a rewind or a fork takes back, as the runtime has recorded them."""

from pathlib import Path

import pytest

from sessions_app.actions import jobs
from sessions_app.actions.chats import rewinding
from sessions_app.actions.worktrees.repositories import new_worktree, wait_until_built
from sessions_app.git.snapshots.taking import Snapshots
from sessions_app.git.worktrees import saved_work
from tests.support.host_calls import answer_host_calls_here
from tests.support.product import wait_until
from tests.support.refusals import refused
from tests.support.repositories import commit, contents, git, write_files


@pytest.fixture
def place(project):
    worktree, folder = project.new_worktree()
    return project.worker_host.new_chat(worktree), folder


def end_turn(chat, agent):
    agent.end_turn()
    wait_until(lambda: chat.messages[-1].tree_after and not chat.row.busy, "the turn to end")


def test_another_chats_work_stays_and_what_they_did_at_once_is_not_guessed_at(
    place, project, worker
):
    chat, folder = place
    other, start = project.worker_host.new_chat(chat.row.worktree), contents(folder).keys()
    agent = chat.begin_turn()
    write_files(folder, {"ours": "1"})
    end_turn(chat, agent)
    theirs = other.begin_turn()
    write_files(folder, {"theirs": "2"})
    chat.send("second")
    agent.begin_turn()
    write_files(folder, {"whose": "3"})
    end_turn(chat, agent)
    end_turn(other, theirs)
    with refused("changed_since", "changed whose, and"):
        project.do(rewinding.rewind, chat.messages[0].id, "files")
    project.do(rewinding.rewind, chat.messages[0].id, "files", True)
    assert contents(folder).keys() - start == {"theirs"}


def test_a_turn_that_the_agent_began_by_itself_goes_back_too(place, project, worker, monkeypatch):
    chat, folder = place
    agent, start = chat.begin_turn(), contents(folder).keys()
    end_turn(chat, agent)
    write_files(folder, {"mine": "1"})
    taken, real = [], Snapshots.take
    monkeypatch.setattr(Snapshots, "take", lambda *a: taken.append(real(*a)) or taken[-1])
    agent.announce_turn()
    agent.say_text("The build has ended.")
    wait_until(lambda: taken, "the snapshot before")
    write_files(folder, {"its": "2"})
    agent.end_turn()
    wait_until(lambda: chat.messages[0].unprompted_turns and not chat.row.busy, "the turn to end")
    monkeypatch.setattr(Snapshots, "take", real)
    project.do(rewinding.rewind, chat.messages[0].id, "files")
    assert contents(folder).keys() - start == {"mine"}


@pytest.mark.parametrize("built_on", [False, True])
def test_a_fork_starts_without_the_chats_commits_and_deletes_nobody_elses(
    place, project, worker, built_on
):
    chat, folder = place
    agent, start = chat.begin_turn(), contents(folder).keys()
    commit(folder, {"ours": "1"}, "Ours")
    end_turn(chat, agent)
    commit(project.folder, {"theirs": "2"})
    git(folder, "merge", "--no-edit", "main")
    if built_on:
        commit(folder, {"ours": "changed by the user"})
    there, path = project.new_worktree()
    git(path, "reset", "--hard", chat.row.worktree.branch)
    fork, message = project.worker_host.new_chat(there), chat.messages[0]
    where = {"source": str(chat.id), "message": str(message.id), "tree": message.tree_before}
    arguments = where | {"to_seq": 1, "conversation": "", "before": ""}
    job = there.jobs.create(kind="fork", chat=fork.row, arguments=arguments)
    jobs.outcome_of({"id": job.id})
    assert (git(path, "status", "--short"), git(path, "log", "main..")) == ("", "")
    assert contents(path).keys() - start == (set() if built_on else {"theirs"})
    assert (folder / "ours").exists()


def test_a_fork_gets_the_included_files_of_its_source(
    place, project, worker, monkeypatch, settings
):
    chat, folder = place
    settings.ORCA = project.worker_host.config
    write_files(project.folder, {".git/info/exclude": "*.env", ".worktreeinclude": "*.env"})
    write_files(project.folder, {"a.env": "main's", "b.env": "main's"})
    write_files(folder, {"a.env": "the source's"})
    source = chat.row.worktree
    answer_host_calls_here(monkeypatch)
    with new_worktree(source.repository, "forked", "", source=source) as made:
        pass
    path = Path(wait_until_built(made.id).path)
    assert {file.name: file.read_text() for file in path.glob("*.env")} == {"a.env": "the source's"}


def test_a_worker_moves_an_earlier_orcas_refs_as_it_starts(project):
    head = git(project.folder, "rev-parse", "HEAD")
    git(project.folder, "update-ref", "refs/orca/saved/old", head)
    project.worker_host.start_worker()
    wait_until(lambda: not git(project.folder, "for-each-ref", "refs/orca"), "the move")
    assert saved_work.find(project.store, "refs/orca/saved/old") == head
