"""What changes in the headers between a browser and a previewed server.

The server is spoken to as a browser on its own machine would, at `localhost:PORT`, so that its host
and origin checks pass unchanged. Its answers are made to fit the preview's origin.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from django.conf import settings

from sessions_app.web.previews.passes import FRAME_COOKIE, IN_ANY_FRAME, PLAIN_COOKIE, Pass

Headers = list[tuple[str, str]]  # with names in lower case

OF_ONE_HOP = ("connection", "keep-alive", "proxy-", "te", "trailer", "upgrade")
OF_A_PROXY = ("forwarded", "x-forwarded-", "x-real-ip")
NOT_THE_SERVERS_TO_SAY = (
    "access-control-allow-",  # the browser's cache could hand the answer to another preview
    "alt-svc",
    "clear-site-data",  # it clears the cookies of the whole domain, which may be Orca's too
    "cross-origin-resource-policy",
    "strict-transport-security",
    "x-accel-",
    "x-frame-options",
)


@dataclass(frozen=True)
class Rewriter:
    held: Pass
    port: int
    partitions: bool  # the browser has kept our partitioned cookie, so it will keep the app's

    def request(self, headers: Headers, *, is_page: bool) -> Iterator[tuple[str, str]]:
        origin, local = self.held.origin, f"localhost:{self.port}"
        # A page gets our script, so it must come whole and uncompressed.
        unwanted = ("accept-encoding", "if-modified-since", "if-none-match") if is_page else ()
        for name, value in _without(headers, "host", *OF_ONE_HOP, *OF_A_PROXY, *unwanted):
            if name in ("origin", "referer") and f"{value}/".startswith(f"{origin}/"):
                yield name, f"http://{local}{value.removeprefix(origin)}"
            elif name != "cookie":
                yield name, value
            elif theirs := [pair.strip(" ") for pair in value.split(";") if not _is_ours(pair)]:
                yield name, "; ".join(theirs)
        yield "host", local
        if is_page:
            yield "accept-encoding", "identity"

    def response(self, headers: Headers) -> Iterator[tuple[str, str]]:
        local = rf"(https?:)?//(localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1\]):{self.port}(?![^/?#])"
        for name, value in _without(headers, *OF_ONE_HOP, *NOT_THE_SERVERS_TO_SAY):
            if name == "location":
                yield name, re.sub(f"^{local}", self.held.origin, value)
            elif name == "content-security-policy":
                yield name, re.sub(r"(?i)(^|(?<=[;,]))\s*frame-ancestors[^;,]*", "", value)
            elif name != "set-cookie":
                yield name, value
            elif not _is_ours(value):
                yield name, self._cookie(value)
        yield "content-security-policy", f"frame-ancestors 'self' {source_of(self.held.shell)}"
        yield "cross-origin-resource-policy", "same-origin"
        yield "cache-control", "private"

    def _cookie(self, header: str) -> str:
        """SameSite is not missed, since the proxy lets no other origin's request through."""
        pair, *attributes = (part.strip(" ") for part in header.split(";"))
        unwanted = ["domain", *(["samesite", "secure", "partitioned"] if self.partitions else [])]
        kept = [each for each in attributes if each.split("=")[0].strip().lower() not in unwanted]
        return "; ".join([pair, *kept, *([IN_ANY_FRAME] if self.partitions else [])])


def source_of(origin: str) -> str:
    """A policy cannot name an IPv6 address, so it has to make do with the scheme and port."""
    return re.sub(r"\[.*\]", "*", origin)


def decoded(headers: Iterable[tuple[bytes, bytes]]) -> Headers:
    return [(name.decode(), value.decode("latin-1")) for name, value in headers]


def encoded(headers: Iterable[tuple[str, str]]) -> list[tuple[bytes, bytes]]:
    return [(name.title().encode(), value.strip(" ").encode("latin-1")) for name, value in headers]


def _without(headers: Headers, *names: str) -> Headers:
    """A name that ends in a dash stands for all that begin with it."""
    prefixes = tuple(name for name in names if name.endswith("-"))
    return [each for each in headers if each[0] not in names and not each[0].startswith(prefixes)]


def _is_ours(cookie: str) -> bool:
    ours = (FRAME_COOKIE, PLAIN_COOKIE, settings.SESSION_COOKIE_NAME, settings.CSRF_COOKIE_NAME)
    return cookie.split("=")[0].strip().removesuffix("_known") in ours
