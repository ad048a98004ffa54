import logging
import os

from sessions_app.rules.text import redact, secrets_in


class RedactingFormatter(logging.Formatter):
    """Covers tracebacks too, whose exceptions may quote a URL or a header."""

    def format(self, record: logging.LogRecord) -> str:
        return redact(super().format(record), secrets_in(os.environ))
