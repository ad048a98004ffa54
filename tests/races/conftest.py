import json
import sys

import pytest
from celery import current_app

from sessions_app.queries import hosts
from tests.races.track import Track
from tests.support.repositories import ISOLATED


@pytest.fixture
def track(transactional_db, tmp_path, monkeypatch, caplog):
    """The test is the worker, so it answers the calls to its host too."""
    if sys.platform != "linux":
        pytest.skip("bubblewrap runs only on Linux")
    for name, value in ISOLATED.items():
        monkeypatch.setenv(name, value)

    def answer(_host, task, args, kwargs):
        return current_app.tasks[task].run(*json.loads(json.dumps(args)), **kwargs)

    monkeypatch.setitem(current_app.conf, "worker_mark", "TEST_RACES")
    monkeypatch.setattr(hosts, "_call", answer)
    yield Track(tmp_path.resolve() / tmp_path.name)
    assert not [each for each in caplog.get_records("call") if each.levelname == "ERROR"]
