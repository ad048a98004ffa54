"""Jobs taking turns, and being cancelled."""

import pytest

from review_app.controller.landings import MOVE_BASE
from review_app.landing.actions import merge_into_base
from sessions_app.actions import job_queue, jobs
from sessions_app.actions.job_queue import jobs_ahead_of
from sessions_app.actions.worktrees import cloning, operations
from sessions_app.models import HostJob
from tests.runtime.interference import wait_for_sweeps
from tests.support import records
from tests.support.product import wait_until
from tests.support.refusals import refused
from tests.support.repositories import add_hook, commit, git, write_files, write_script


@pytest.fixture
def held(project, tmp_path):
    """Makes a hook wait, and gives the file that it writes once it runs. Deleting that frees it."""

    def hold(hook):
        mark = tmp_path / hook
        add_hook(project.folder, hook, f"touch {mark}; while [ -e {mark} ]; do sleep 0.02; done")
        return mark

    git(tmp_path, "init", "--bare", "remote.git")
    git(project.folder, "remote", "add", "origin", tmp_path / "remote.git")
    yield hold
    for mark in tmp_path.glob("p*-*"):
        mark.unlink()


def cancel(project, job):
    return jobs.once_stopped(jobs.cancel(project.requester, job["id"]))


def state_of(job):
    return jobs.find_job(job["id"]).state


def test_merges_and_commits_that_race_for_main_on_two_workers_all_succeed(project, worker_host):
    worker_host.start_worker()
    worker_host.start_worker()
    places, requester = [project.new_worktree() for _ in range(2)], project.requester
    for round_ in range(6):
        for worktree, folder in places:
            commit(folder, {f"{worktree.branch}-{round_}": "1"})
        write_files(project.folder, {f"main-{round_}": "1"})
        begun = [
            merge_into_base(requester, w.id, w.branch, "main", round_ % 3 == 0, "Squashed")
            for w, _folder in places
        ]
        begun.append(operations.commit(requester, worker_host.worktree.id, "main", "Own", None))
        for job in begun:
            jobs.outcome_of(job)
        assert git(project.folder, "status", "--porcelain") == "", round_
        assert len(git(project.folder, "ls-files", f"*-{round_}").split()) == 3


def test_a_merge_waits_for_a_job_on_its_base_and_other_worktrees_do_not(project, worker_host, held):
    worker_host.start_worker()
    worker_host.start_worker()
    (one, first), (other, second) = project.new_worktree(), project.new_worktree()
    commit(first, {"one": "1"})
    write_files(second, {"other": "1"})
    pushing = held("pre-push")
    push = operations.push(project.requester, worker_host.worktree.id, "main")
    wait_until(pushing.exists, "the push")
    merge = merge_into_base(project.requester, one.id, one.branch, "main", False, "")
    project.do(operations.commit, other.id, other.branch, "Other", None)
    move = wait_until(HostJob.objects.filter(kind=MOVE_BASE).first, "the merge to be ready")
    wait_for_sweeps()
    assert [str(job.id) for job in jobs_ahead_of(move)] == [push["id"]]
    assert state_of(merge) == "waiting"
    pushing.unlink()
    jobs.outcome_of(merge)


def test_a_cancelled_discard_never_runs_and_a_running_push_is_stopped(project, worker, held):
    worktree, folder = project.new_worktree()
    write_files(folder, {"mine": "1"})
    pushing = held("pre-push")
    push = operations.push(project.requester, worktree.id, worktree.branch)
    wait_until(pushing.exists, "the push")
    discard = operations.discard(project.requester, worktree.id, worktree.branch, ["mine"])
    for job in (discard, push, push):
        answer = cancel(project, job)
        assert (answer["state"], answer["cancelled"]) == ("failed", True)
        with refused("cancelled"):
            jobs.outcome_of(job)
    assert git(project.folder, "ls-remote", "origin") == ""
    done = project.do(operations.commit, worktree.id, worktree.branch, "Still here", ["mine"])
    with refused("not_cancellable", "already done"):
        cancel(project, done)


def test_cancelling_a_merge_that_has_moved_its_branch_is_too_late(project, worker, held):
    worktree, folder = project.new_worktree()
    tip, merging = commit(folder, {"a": "1"}), held("post-merge")
    merge = merge_into_base(project.requester, worktree.id, worktree.branch, "main", False, "")
    wait_until(merging.exists, "the merge")
    with refused("not_cancellable", "already done"):
        cancel(project, merge)
    merging.unlink()
    assert jobs.outcome_of(merge)["result"]["commit"] == tip
    assert git(project.folder, "rev-parse", "main") == tip


def test_a_cancelled_clone_is_stopped_and_leaves_nothing(
    project, worker_host, tmp_path, monkeypatch
):
    hook = write_script(
        tmp_path / "template/hooks/post-checkout", f"touch {tmp_path}/began; exec sleep 600"
    )
    monkeypatch.setenv("GIT_TEMPLATE_DIR", str(hook.parents[1]))
    clone = records.make_clone(
        project.folder, tmp_path / "clones/shop", worker_host.repository.host
    )
    worker_host.start_worker()
    wait_until((tmp_path / "began").exists, "the clone")
    cloning.cancel_clone(project.requester, clone.id)
    wait_until(lambda: not any((tmp_path / "clones").iterdir()), "its folder to go")
    wait_until(lambda: clone.refresh_from_db() or clone.ended_at, "the job to end")
    assert (clone.result, clone.error) == ({}, "This was cancelled.")


def test_a_job_that_is_set_aside_during_a_claim_is_not_claimed_again(db, monkeypatch):
    worktree = records.make_worktree()
    worker, due = records.make_worker(worktree.repository.host), job_queue._due
    running = worktree.jobs.create(kind="push", state="running", worker=worker)
    free = HostJob.objects.create(host=worker.host, kind="push", key="another")
    seen = due(worker.host_id)
    jobs.set_aside(running)
    monkeypatch.setattr(job_queue, "_due", lambda host_id: seen)
    assert free.id in job_queue.claim_jobs(worker.id, worker.host_id)
    running.refresh_from_db()
    assert (running.state, running.worker) == ("waiting", None)
