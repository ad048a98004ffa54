"""The images that a browser shows, which are more than those that a model reads."""

import re

from sessions_app.rules.attachments import image_type

ENDINGS = (".png", ".apng", ".jpg", ".jpeg", ".gif", ".webp", ".avif", ".bmp", ".ico", ".svg")
_SIGNATURES = {
    "image/avif": rb"....ftypavi[fs]",
    "image/bmp": rb"BM",
    "image/x-icon": rb"\x00\x00\x01\x00",
    "image/svg+xml": rb"(\xef\xbb\xbf)?\s*(<.*?)?<svg\b",
}


def shown_type(content: bytes) -> str:
    """By the content. An SVG may hold scripts, which whoever serves it must not let run."""
    start = content[:65_536]
    matching = (name for name, pattern in _SIGNATURES.items() if re.match(pattern, start, re.S))
    return image_type(start) or next(matching, "")
