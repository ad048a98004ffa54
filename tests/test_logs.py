import logging
import sys

from django.conf import settings
from django.utils.module_loading import import_string


def test_a_logged_traceback_holds_no_secret(monkeypatch):
    monkeypatch.setenv("GATEWAY_KEY", "open-sesame")
    formatter = import_string(settings.LOGGING["formatters"]["line"]["class"])()
    words = ["redis://me:hunter2", "@cache refused open-", "sesame"]
    try:
        raise ConnectionError("".join(words))
    except ConnectionError:
        record = logging.makeLogRecord({"msg": "It failed.", "exc_info": sys.exc_info()})
    last_line = formatter.format(record).splitlines()[-1]
    assert last_line == "ConnectionError: redis://me:[hidden]@cache refused [hidden]"
