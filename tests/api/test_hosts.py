"""A host that cannot be asked, and the health check."""

import pytest
from django.utils import timezone

from sessions_app.models import Operation, Worker
from sessions_app.queries import hosts
from tests.api.refusals import refusal_of
from tests.support import records


def add_repository(api, **body):
    return api.call("POST", "/repos", {"path": "/nowhere", **body})


def test_a_host_with_no_worker_is_unreachable(api):
    assert refusal_of(add_repository(api)) == (503, "host_unreachable")
    records.make_worker()
    Worker.objects.update(stopped_at=timezone.now())
    assert refusal_of(add_repository(api)) == (503, "host_unreachable")


def test_a_worker_that_does_not_answer_is_unreachable(api, redis_server, monkeypatch):
    monkeypatch.setattr(hosts, "PATIENCE", 0.1)
    records.make_worker()
    assert refusal_of(add_repository(api)) == (503, "host_unreachable")
    assert not Operation.objects.exists()


@pytest.mark.parametrize("host", [None, "elsewhere", "a\0b", "a\ud800b"], ids=ascii)
def test_among_several_hosts_one_must_be_named(api, host):
    records.make_host("attic"), records.make_host("cellar")
    response = add_repository(api, host=host)
    assert refusal_of(response) == (422, "unknown_host")
    assert "attic, cellar" in response.json()["message"]


def test_health_needs_a_worker(client, db, redis_server):
    response = client.get("/healthz")
    assert (response.status_code, response.json()["message"]) == (503, "Not answering: worker.")
    records.make_worker()
    assert client.get("/healthz").status_code == 200


def test_health_needs_redis(client, db, settings, tmp_path):
    settings.REDIS_URL = f"unix://{tmp_path}/gone"
    records.make_worker()
    response = client.get("/healthz")
    assert (response.status_code, response.json()["message"]) == (503, "Not answering: redis.")
