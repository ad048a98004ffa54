"""The HTML of the texts that were drawn most lately, since answers are drawn at every visit."""

import sys
import threading
from collections import OrderedDict

from django.utils.safestring import SafeString
from django.utils.translation import get_language

from sessions_app.web.chat import markdown
from sessions_app.web.chat.file_links import FileLinks

MOST_BYTES = 16_000_000
BYTES_OF_AN_ENTRY = 300  # beside its text and its HTML

_drawn: OrderedDict[tuple[str, FileLinks | None, str | None], tuple[SafeString, int]] = (
    OrderedDict()
)
_bytes = 0
_lock = threading.Lock()


def render(text: str, links: FileLinks | None = None) -> SafeString:
    global _bytes
    key = (text, links, get_language())
    with _lock:
        if key in _drawn:
            _drawn.move_to_end(key)
            return _drawn[key][0]
    html = markdown.render(text, links)
    size = sys.getsizeof(text) + sys.getsizeof(html) + BYTES_OF_AN_ENTRY
    with _lock:
        if key not in _drawn and size <= MOST_BYTES // 2:
            _drawn[key] = html, size
            _bytes += size
        while _bytes > MOST_BYTES:
            _bytes -= _drawn.popitem(last=False)[1][1]
    return html
