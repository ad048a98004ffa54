"""Host calls with no worker and no Redis."""

import json

from celery import current_app

from sessions_app.git.errors import GitError
from sessions_app.queries.hosts import HostCall
from sessions_app.rules.refusals import BadInput


def answer_host_calls_here(monkeypatch):
    def ask(call, _host, *given):
        try:
            return call._parse(json.loads(json.dumps(call._function(*given), default=vars)))
        except GitError as error:
            raise BadInput(error.code, error.message) from None

    monkeypatch.setattr(HostCall, "ask", ask)
    monkeypatch.setitem(current_app.conf, "worker_mark", "test")
