import logging
import time
from contextlib import closing

import pytest

from sessions_app.models import Chat, Message
from tests.runtime.interference import Clock
from tests.runtime.project import Project
from tests.runtime.worker_host import WorkerHost
from tests.support.providers.puppet import Puppets
from tests.support.repositories import ISOLATED


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(time, "monotonic", Clock())
    return time.monotonic


@pytest.fixture
def puppets():
    with closing(Puppets()) as puppets:
        yield puppets


@pytest.fixture
def errors(caplog):
    """What the runtime has logged as errors. A test that expects some clears the list."""
    records = []
    handler = logging.Handler(logging.ERROR)
    handler.emit = records.append
    logging.root.addHandler(handler)
    yield records
    logging.root.removeHandler(handler)


@pytest.fixture
def worker_host(transactional_db, redis_server, tmp_path, puppets, clock, errors):
    """Whatever a test does, the promises below hold once its workers have stopped."""
    with closing(WorkerHost(tmp_path, puppets)) as worker_host:
        yield worker_host
    read = [message["uuid"] for puppet in puppets.met for message in puppet.messages]
    assert len(read) == len(set(read)), "A message reached an agent twice."
    assert not puppets.survivors()
    assert not Message.objects.sending()
    assert not Chat.objects.filter(status__in=["working", "needs_input"])
    assert not Chat.objects.exclude(lease__state="released")
    assert not errors


@pytest.fixture
def worker(worker_host):
    return worker_host.start_worker()


@pytest.fixture
def chat(worker_host):
    return worker_host.new_chat()


@pytest.fixture
def project(worker_host, monkeypatch):
    for name, value in ISOLATED.items():
        monkeypatch.setenv(name, value)
    return Project(worker_host)
