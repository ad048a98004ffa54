"""A new kind of host job is one handler and one line that registers it."""

import threading
from datetime import timedelta

import pytest
from django.utils import timezone
from django.utils.module_loading import import_string

from sessions_app import job_kinds
from sessions_app.actions import jobs, workers
from sessions_app.actions.job_queue import add_job
from sessions_app.models import HostJob, Worker
from sessions_app.rules.refusals import Refusal
from tests.runtime.interference import wait_for_sweeps
from tests.support.product import wait_until

said, may_end = [], threading.Event()


def greet(work):
    said.append(work["name"])
    if work["name"] == "slow":
        may_end.wait()
    if work["name"] == "nobody":
        raise Refusal("no_name", "There is nobody to greet.")


@pytest.fixture
def add(worker_host, monkeypatch):
    said.clear()
    may_end.clear()
    monkeypatch.setattr(job_kinds, "KINDS", job_kinds.KINDS.copy())
    kind = job_kinds.register("greeting", f"{__name__}.greet")

    def add_(name, key="door", **more):
        host = worker_host.repository.host
        return add_job(host=host, kind=kind, key=key, arguments={"name": name}, **more)

    yield add_
    may_end.set()


def ended(job):
    return wait_until(HostJob.objects.filter(id=job.id).exclude(ended_at=None).first, "its end")


def test_it_is_done_when_its_handler_returns_and_fails_with_what_that_raises(add, worker):
    done, failed = ended(add("Ada")), ended(add("nobody"))
    assert (done.state, failed.state, failed.error_code) == ("done", "failed", "no_name")


def test_jobs_with_one_key_take_turns_across_workers_and_hold_up_no_other(add, worker_host):
    add("slow")
    second, elsewhere = add("second"), add("elsewhere", key="window")
    worker_host.start_worker()
    worker_host.start_worker()
    ended(elsewhere)
    wait_for_sweeps()
    assert sorted(said) == ["elsewhere", "slow"]
    may_end.set()
    ended(second)
    assert said[2:] == ["second"]


def test_a_job_waits_for_its_time_and_lets_later_ones_pass(add, worker):
    later = add("later", run_after=timezone.now() + timedelta(hours=1))
    ended(add("now"))
    wait_for_sweeps()
    assert said == ["now"]
    HostJob.objects.filter(id=later.id).update(run_after=timezone.now())
    ended(later)
    assert said == ["now", "later"]


def test_a_drain_waits_for_it(add, worker):
    job, row = add("slow"), Worker.objects.get()
    wait_until(lambda: said, "the job to begin")
    workers.drain(row)
    wait_for_sweeps()
    assert Worker.objects.get().stopped_at is None
    may_end.set()
    wait_until(lambda: Worker.objects.get().stopped_at, "the worker to stop")
    assert ended(job).state == "done"


def test_it_is_not_run_again_after_its_worker_died_unless_it_is_resumable(add, worker_host):
    job = add("Ada", state="running", tries=1)
    worker_host.start_worker()
    assert (ended(job).error_code, said) == ("interrupted", [])


def test_the_api_knows_only_the_kinds_that_have_a_label(add):
    with pytest.raises(Refusal, match="no such job"):
        jobs.find_job(add("Ada").id)


def test_every_handler_exists():
    assert len(job_kinds.KINDS) > 10
    assert all(callable(import_string(kind.handler)) for kind in job_kinds.KINDS.values())
