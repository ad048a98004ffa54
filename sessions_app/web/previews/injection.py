"""Putting the panel's script into a previewed page, as it streams by."""

import re

from django.utils.html import format_html

from sessions_app.web.previews.headers import Headers
from sessions_app.web.previews.passes import Pass

SCRIPT_PATH = "/__orca/page.js"
# Any earlier, and the script would put the page in quirks mode, or lose the attributes of <head>.
OPENING = re.compile(
    rb"(?:\xef\xbb\xbf|\s|<!--.*?-->|<(?:!doctype|\?xml|html|head)(?:\s[^>]*)?>)*", re.I | re.S
)
LONGEST_OPENING = 16 * 1024
UTF_16 = (b"\xff\xfe", b"\xfe\xff")


def can_take_script(status: int, headers: Headers) -> bool:
    named = dict(headers)
    return (
        status not in (204, 206, 304)
        and named.get("content-type", "").lower().startswith("text/html")
        and named.get("content-encoding", "identity") == "identity"
        and not named.get("content-disposition", "").lower().startswith("attachment")
    )


class Injector:
    def __init__(self, held: Pass, headers: Headers) -> None:
        policy = "content-security-policy"
        policies = " ".join(value for name, value in headers if name == policy)
        nonce = re.search(r"'nonce-([\w+/=-]+)'", policies)
        tag = '<script src="{}" data-shell="{}" nonce="{}"></script>'
        self._tag = format_html(tag, SCRIPT_PATH, held.shell, nonce[1] if nonce else "").encode()
        self._held_back = b""
        self.headers = [
            (name, _allowing(held.origin + SCRIPT_PATH, value) if name == policy else value)
            for name, value in headers
            if name != "content-length"
        ]

    def take(self, data: bytes) -> bytes:
        """What can be passed on by now. No data means that the page has ended."""
        if not self._tag:
            return data
        page = self._held_back = self._held_back + data
        opening = OPENING.match(page)
        at = opening.end() if opening else 0
        is_unfinished = b">" not in page[at:] or page.startswith(b"<!--", at)
        # Bare text after the opening is the page itself, which may be streamed line by line.
        if data and is_unfinished and page[at : at + 1] in b"<\xef" and len(page) < LONGEST_OPENING:
            return b""
        tag, self._tag = self._tag, b""
        return page if page.startswith(UTF_16) else page[:at] + tag + page[at:]


def _allowing(script: str, policy: str) -> str:
    directive = r"(?i)\b(script-src(?:-elem)?|default-src)(\s+'none')?(?=[\s;,]|$)"
    return re.sub(directive, lambda found: f"{found[1]} {script}", policy)
