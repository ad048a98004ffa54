"""A landing that is cut off, or that meets other work at a bad moment."""

import threading

import pytest

from review_app.controller import landings
from review_app.landing import moving
from sessions_app.git.errors import GitError
from sessions_app.git.shipping.squashes import remember_squash, squashed_up_to
from sessions_app.models import Chat, HostJob
from tests.landing.merge_queue import LOG, MergeQueue
from tests.support.product import wait_until
from tests.support.repositories import add_hook, commit, git, make_repository, write_files


class Doomed(MergeQueue):
    """Its worker is killed while git is in a hook."""

    def __init__(self, project):
        self._host, self._gate = project.worker_host, project.worker_host.folder / "gate"
        self._worker = self._host.start_worker_process()
        wait_until(self._host.repository.host.workers.serving().exists, "the worker")
        super().__init__(project)

    def hold_in(self, hook, condition="true"):
        once, gate = self._gate.with_name("once"), self._gate
        waits = f"touch {once} {gate}; while [ -e {gate} ]; do sleep .02; done"
        add_hook(self.folder, hook, f"if [ ! -e {once} ] && {condition}; then {waits}; fi")

    def kill_worker(self, kind, meanwhile=lambda: None):
        wait_until(self._gate.exists, "the hook")
        self._worker.kill()
        self._worker.wait()
        meanwhile()
        self._host.start_worker()
        first_try = HostJob.objects.filter(kind=kind, tries=1)
        wait_until(lambda: not first_try.exists(), "the second try")
        self.let_go()

    def let_go(self):
        self._gate.unlink(missing_ok=True)


@pytest.fixture
def doomed(project):
    queue = Doomed(project)
    yield queue
    queue.let_go()


def test_work_that_a_killed_git_had_just_committed_lands_whole(doomed):
    branch = doomed.branch()
    write_files(branch.folder, {LOG: "Mine\n", "new": "1"})
    doomed.hold_in("reference-transaction", f"[ $1 = committed ] && grep -q {branch.name}")
    branch.land(commit=True)
    doomed.kill_worker(landings.JOIN)

    branch.wait_for("landed")
    assert git(doomed.folder, "diff", "--name-only", "HEAD~").split() == [LOG, "new"]
    assert git(branch.folder, "status", "--porcelain") == ""
    assert list(doomed.folder.rglob("*.lock")) == []


def test_a_killed_round_leaves_no_checkout_even_if_nothing_is_left_to_land(doomed):
    branch, before = doomed.branch({"a": "1"}), git(doomed.folder, "worktree", "list")
    doomed.hold_in("pre-commit")
    branch.land(squash=True)
    doomed.kill_worker(landings.ROUND, meanwhile=branch.take_out)

    doomed.wait_until_at_rest()
    assert git(doomed.folder, "worktree", "list") == before


def test_a_second_try_lands_what_was_committed_after_the_first(queue):
    queue.add_remote()
    queue.configure(push_after_landing=True, check_command="")
    branch, hook = queue.branch({"first": "1"}), add_hook(queue.folder, "pre-push", "exit 1")
    branch.land()
    branch.wait_for("needs_user")
    hook.unlink()
    git(queue.folder, "merge", branch.name)
    commit(branch.folder, {"second": "1"})
    branch.retry()

    branch.wait_for("landed")
    assert git(queue.remote, "ls-tree", "--name-only", "main", "second") == "second"


def test_the_end_of_a_move_lets_nothing_down(queue, monkeypatch):
    """Neither the entry, if git then fails, nor one that joins just as the move is stored."""

    def fail(_repository):
        raise GitError("git_failed", "The disk has hiccuped.")

    def count_rounds(job):
        rounds.append(HostJob.objects.filter(kind=landings.ROUND).count())
        finish(job)

    rounds, finish = [], moving.jobs.finish
    monkeypatch.setattr(moving, "look_at_bases", fail)
    monkeypatch.setattr(moving, "jobs", type("Jobs", (), {"finish": count_rounds}))
    queue.configure(check_command="")
    branch = queue.branch({"a": "1"})
    branch.land()
    assert branch.wait_for("landed").commit == queue.tip
    assert rounds[0] > 0


def test_it_does_not_wait_for_ever_for_a_task_that_needs_the_user(queue):
    branch = queue.branch({"a": "1"}).give_an_agent()
    Chat.objects.filter(id=branch.chat.id).update(supervision="blocked")
    branch.land(commit=True)
    assert "waiting for you" in branch.wait_for("needs_user").reason


def test_a_squash_is_remembered_though_another_git_has_the_settings_for_a_moment(tmp_path):
    folder = make_repository(tmp_path / "project")
    tip, lock = git(folder, "rev-parse", "HEAD"), folder / ".git" / "config.lock"
    lock.touch()
    threading.Timer(0.1, lock.unlink).start()
    remember_squash(str(folder), "topic", tip, tip)
    assert squashed_up_to(str(folder), "topic", tip, tip) == tip
