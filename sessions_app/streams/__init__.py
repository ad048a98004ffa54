"""Byte streams between the web process and a host, for terminals and previews."""

from sessions_app.streams.stream import Stream, StreamBroken
from sessions_app.streams.switchboard import open_stream

__all__ = ["Stream", "StreamBroken", "open_stream"]
