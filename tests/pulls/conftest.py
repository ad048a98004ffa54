import json
import os

import pytest

from sessions_app.queries.hosts import HostCall
from tests.pulls.shop import Shop
from tests.support.github.server import GitHub
from tests.support.repositories import ISOLATED


@pytest.fixture
def github(tmp_path, monkeypatch):
    for name, value in ISOLATED.items():
        monkeypatch.setenv(name, value)
    with GitHub(tmp_path / "github") as github:
        monkeypatch.setenv("PATH", str(github.bin), prepend=os.pathsep)
        yield github


@pytest.fixture
def shop(transactional_db, tmp_path, github, monkeypatch):
    def answer(call, _host, *given):
        return call._parse(json.loads(json.dumps(call._function(*given), default=vars)))

    monkeypatch.setattr(HostCall, "ask", answer)
    monkeypatch.setattr("sessions_app.git.shipping.fetching.BRIEFLY", 120)  # for a busy machine
    return Shop(tmp_path.resolve() / "shop", github)
