"""Everything that answers on a preview's host name. Django's URLs and middleware are never reached.

The web server hands over the connection as soon as it has read the headers, because ASGI under
daphne takes in a whole upload first, and never makes a fast sender wait for a slow reader.
"""

import asyncio
import logging
import socket
from collections import Counter
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from functools import cache
from pathlib import Path
from urllib.parse import urlencode
from uuid import UUID

import h11
from channels.db import database_sync_to_async
from django.contrib.staticfiles import finders
from django.db import DatabaseError
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils import translation
from django.utils.encoding import iri_to_uri

from sessions_app.queries.previews import Preview, preview_at, sign_in_address
from sessions_app.rules.previews import Reached
from sessions_app.streams import Stream, StreamBroken, open_stream
from sessions_app.streams.racing import first_of
from sessions_app.web.previews import passes
from sessions_app.web.previews.connection import Browser
from sessions_app.web.previews.headers import Rewriter, source_of
from sessions_app.web.previews.injection import SCRIPT_PATH
from sessions_app.web.previews.passes import Pass
from sessions_app.web.previews.relay import HungUp, NoAnswer, Relay
from sessions_app.web.previews.views import ENTRANCE

logger = logging.getLogger(__name__)

ENTERED, PROBE = "/__orca/entered", "/__orca/up"
CHECK_EVERY = 4  # seconds
LINGER_SECONDS = 10
MOST_CONNECTIONS = 200  # to one preview, through one web process

STATUS_OF = {
    "unknown": 404,
    "signed_out": 401,
    "foreign": 403,
    "no_cookies": 403,
    "busy": 429,
    "not_listening": 503,
    "not_its_port": 403,
    "no_answer": 502,
    "unreachable": 503,
}
PASSING = ("not_listening", "not_its_port", "unreachable")  # their page reloads once that is over

_open: Counter[Preview] = Counter()
# Threads of their own, so that a flood of requests leaves those of the chats' sockets free.
_operated_host = database_sync_to_async(
    passes.operated_host, thread_sensitive=False, executor=ThreadPoolExecutor(2, "preview")
)


class Refused(Exception):
    """Its argument is a key of `STATUS_OF`."""


async def serve(connection: socket.socket, early: bytes) -> None:
    reader, writer = await asyncio.open_connection(sock=connection)
    try:
        browser = Browser(reader, writer)
        await browser.read_head(early)
        await _Visit(browser).answer()
        # Closing with part of an upload unread would reset the connection, and lose the answer.
        writer.write_eof()
        writer.transport.set_write_buffer_limits(0)
        await writer.drain()
        async with asyncio.timeout(LINGER_SECONDS):
            while await browser.read():
                pass
    except (OSError, h11.ProtocolError, Refused) as error:
        logger.debug("A preview's connection has ended early: %r", error)
    finally:
        writer.transport.abort()


class _Visit:
    def __init__(self, browser: Browser) -> None:
        self._browser = browser
        self._preview = preview_at(browser.named.get("host", ""))
        self._held = self._preview and passes.from_cookies(self._preview, browser.cookies)

    async def answer(self) -> None:
        try:
            try:
                await self._route()
            except (StreamBroken, DatabaseError):
                raise Refused("unreachable") from None
            except HungUp:
                raise Refused("not_listening") from None
            except NoAnswer:
                raise Refused("no_answer") from None
        except Refused as refused:
            if not self._browser.is_unanswered:
                raise
            await self._refuse(*refused.args)

    async def _route(self) -> None:
        browser, preview, held = self._browser, self._preview, self._held
        if not preview:
            raise Refused("unknown")
        if browser.path == ENTRANCE:
            await self._enter(preview)
            return
        if not held:
            raise Refused("no_cookies" if browser.path == ENTERED else "signed_out")
        if not self._is_own_request(held):
            raise Refused("foreign")
        if _open[preview] >= MOST_CONNECTIONS:
            raise Refused("busy")
        _open[preview] += 1
        try:
            await self._serve_operator(preview, held, await _admitted(held, preview))
        finally:
            _open[preview] -= 1
            if not _open[preview]:
                del _open[preview]

    async def _serve_operator(self, preview: Preview, held: Pass, host: UUID) -> None:
        browser = self._browser
        if browser.path == ENTERED:
            path = browser.query.get("path", "").removeprefix("/")
            await browser.answer(302, ("location", iri_to_uri(f"{held.origin}/{path}")))
        elif browser.path == SCRIPT_PATH:
            kind = ("content-type", "text/javascript; charset=utf-8")
            await browser.answer(200, kind, body=_script())
        elif browser.path == PROBE:  # a refusal would fill the browser's console
            state = b"up"
            try:
                async with _connected(host, preview):
                    pass
            except (Refused, StreamBroken):
                state = b"down"
            await browser.answer(200, body=state)
        else:
            rewriter = Rewriter(held, preview.port, passes.FRAME_COOKIE in browser.cookies)
            async with _connected(host, preview) as stream:
                await first_of(Relay(browser, stream, rewriter).run(), _watch(held, preview))

    async def _enter(self, preview: Preview) -> None:
        query = self._browser.query
        if not (held := passes.from_ticket(preview, query.get("ticket", ""))):
            raise Refused("signed_out")
        # The next step finds out whether the browser has kept a cookie.
        onward = ("location", f"{ENTERED}?{urlencode({'path': query.get('path', '')})}")
        cookies = (("set-cookie", cookie) for cookie in held.cookies(preview))
        await self._browser.answer(302, onward, *cookies)

    def _is_own_request(self, held: Pass) -> bool:
        """The frames of Orca's page share their cookies, so other previews can use the pass."""
        browser = self._browser
        if browser.wants_page and browser.method == "GET" and "origin" not in browser.named:
            return True  # a link, or a frame that `frame-ancestors` judges
        if site := browser.named.get("sec-fetch-site"):
            return site in ("same-origin", "none")
        return browser.named.get("origin", held.origin) == held.origin

    async def _refuse(self, why: str) -> None:
        browser, preview, held = self._browser, self._preview, self._held
        in_own_tab = browser.wants_page and browser.named.get("sec-fetch-dest") != "iframe"
        if preview and why == "signed_out" and in_own_tab and browser.method == "GET":
            path = browser.query.get("path", "/") if browser.path == ENTRANCE else browser.target
            way_in = f"{reverse('enter_preview', args=preview)}?{urlencode({'path': path})}"
            host = browser.named["host"]
            address = held.shell + way_in if held else sign_in_address(host, way_in)
            await browser.answer(302, ("location", address))
        else:
            await self._explain(why)

    async def _explain(self, why: str) -> None:
        browser, preview, held = self._browser, self._preview, self._held
        context = {
            "why": why,
            "port": preview and str(preview.port),
            "limit": MOST_CONNECTIONS,
            "shell": held.shell if held and why in PASSING and browser.method == "GET" else "",
        }
        policy = "default-src 'none'; script-src 'self'; connect-src 'self'; "
        policy += "style-src 'unsafe-inline'"
        if held:
            policy += f"; frame-ancestors {source_of(held.shell)}"
        with translation.override(held.language if held else browser.language):
            notice = render_to_string("workbench/preview_notice.html", context)
        await browser.answer(
            STATUS_OF[why],
            ("content-type", "text/html; charset=utf-8"),
            ("content-security-policy", policy),
            body=notice.encode(),
        )


async def _admitted(held: Pass, preview: Preview) -> UUID:
    if host := await _operated_host(held, preview):
        return host
    raise Refused("signed_out")


async def _watch(held: Pass, preview: Preview) -> None:
    """A socket or a stream of events outlasts signing out."""
    while True:
        await asyncio.sleep(CHECK_EVERY)
        await _admitted(held, preview)


@asynccontextmanager
async def _connected(host: UUID, preview: Preview) -> AsyncIterator[Stream]:
    async with open_stream(host, "port", worktree=preview.worktree_id, port=preview.port) as stream:
        if (reached := await stream.receive()) != Reached.CONNECTED:
            raise Refused(reached.decode() or "unreachable")
        yield stream


@cache
def _script() -> bytes:
    return Path(str(finders.find("js/workbench/previewed_page.js"))).read_bytes()
