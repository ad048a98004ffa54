"""Log lines that name the chat and the operation they are about, and hold no secret."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from django.http import HttpRequest, HttpResponse

from orca_web.platform.text import redact, secrets_in

_ids: ContextVar[dict[str, object] | None] = ContextVar("log ids", default=None)


@contextmanager
def about(**ids: object) -> Iterator[None]:
    token = _ids.set({**(_ids.get() or {}), **ids})
    try:
        yield
    finally:
        _ids.reset(token)


def also_about(**ids: object) -> None:
    """Until the enclosing `about` ends, and so for a fault that is logged on the way out."""
    if (known := _ids.get()) is not None:
        known.update(ids)


def request_scope(
    get_response: Callable[[HttpRequest], HttpResponse],
) -> Callable[[HttpRequest], HttpResponse]:
    def middleware(request: HttpRequest) -> HttpResponse:
        with about():
            return get_response(request)

    return middleware


class RedactingFormatter(logging.Formatter):
    """Covers tracebacks too, whose exceptions may quote a URL or a header."""

    def format(self, record: logging.LogRecord) -> str:
        record.about = "".join(f" {name}={id_}" for name, id_ in (_ids.get() or {}).items() if id_)
        return redact(super().format(record), secrets_in(os.environ))
