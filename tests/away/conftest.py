from datetime import timedelta
from types import SimpleNamespace

import pytest
from django.utils import timezone

from sessions_app import job_kinds
from sessions_app.actions.job_queue import claim_jobs
from sessions_app.models import Host, HostJob
from sessions_app.runtime.jobs import runner
from tests.api.conftest import api
from tests.support import records
from tests.support.receivers import PushService, Webhook

__all__ = ["api"]


@pytest.fixture
def webhook():
    with Webhook() as running:
        yield running


@pytest.fixture
def push_service():
    with PushService() as running:
        yield running


@pytest.fixture
def let_pass(db, monkeypatch):
    """Moves the clock on, and runs the jobs of alerts and resumptions that are then due."""
    real_now, passed = timezone.now, [timedelta()]
    monkeypatch.setattr(timezone, "now", lambda: real_now() + passed[0])
    monkeypatch.setattr(runner, "connection", SimpleNamespace(close=lambda: None))

    def let_pass_(**time):
        passed[0] += timedelta(**time)
        timed = [job_kinds.SEND_ALERTS, job_kinds.GO_ON]
        HostJob.objects.open().exclude(kind__in=timed).delete()
        for host in Host.objects.all():
            worker = records.make_worker(host)
            context = SimpleNamespace(worker_id=worker.id, redact=str)
            while due := claim_jobs(worker.id, host.id):
                runner.run_job(context, due[0])

    return let_pass_
