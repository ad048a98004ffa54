"""The images that a browser shows, which are more than those that a model reads."""

import re

from sessions_app.rules.attachments import image_type

TYPES = {
    **{f".{name}": f"image/{name}" for name in ("png", "jpeg", "gif", "webp", "avif", "bmp")},
    **{".jpg": "image/jpeg", ".ico": "image/x-icon", ".svg": "image/svg+xml"},
}
# An SVG is a document too. Opened by itself, it is a download, with no script and no origin.
HEADERS = {
    "Content-Disposition": "attachment",
    "Content-Security-Policy": "sandbox; default-src 'none'; style-src 'unsafe-inline'",
}
_SIGNATURES = {
    "image/avif": rb"....ftypavi[fs]",
    "image/bmp": rb"BM",
    "image/x-icon": rb"\x00\x00\x01\x00",
    "image/svg+xml": rb"(\xef\xbb\xbf)?\s*(<.*?)?<svg\b",
}


def shown_type(content: bytes) -> str:
    """By the content, where there is no name. Serve it only with `HEADERS`."""
    start = content[:65_536]
    matching = (name for name, pattern in _SIGNATURES.items() if re.match(pattern, start, re.S))
    return image_type(start) or next(matching, "")
