"""Our tools, served to this worker's providers on loopback, as MCP over plain HTTP.

A token stands for one claim, so it reaches only its own chat's tools, and only under that fence.
Every reply is one JSON body, which the protocol allows, so there are no streams and no sessions.
"""

import json
import logging
import secrets
import threading
import time
from collections.abc import Callable
from contextlib import closing
from functools import cached_property
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any

from django.db import connection

from orca_web.platform.outages import DATABASE_OUTAGES
from orca_web.platform.text import storable
from orca_web.platform.version import __version__
from sessions_app.actions.provider.leases import list_tools
from sessions_app.models import Item
from sessions_app.providers.contract import Json
from sessions_app.providers.our_tools import SERVER, ToolAccess
from sessions_app.rules.lease import Claim, LeaseLost
from sessions_app.supervision import supervisor

logger = logging.getLogger(__name__)

VERSIONS = ("2025-11-25", "2025-06-18", "2025-03-26")
LONGEST_REQUEST = 4_000_000  # bytes
# In seconds, and not for ever: an agent may name its calls in a way that we do not know.
CATCH_UP = (0.01, 0.02, 0.04, 0.08, 0.15, 0.3, 0.4)
METHOD_NOT_FOUND, INTERNAL_ERROR = -32601, -32603

Admitted = tuple[Claim, Callable[[], None]]  # and what comes before each of its calls


class ToolServer:
    """It listens only once some provider needs it."""

    def __init__(self) -> None:
        self._claims: dict[str, Admitted] = {}

    def admit(self, claim: Claim, before_call: Callable[[], None] = lambda: None) -> ToolAccess:
        token = secrets.token_urlsafe(32)
        self._claims[token] = claim, before_call
        return ToolAccess(f"http://127.0.0.1:{self._listener.server_address[1]}/mcp", token)

    def revoke(self, access: ToolAccess) -> None:
        self._claims.pop(access.token, None)

    def close(self) -> None:
        if "_listener" in vars(self):
            self._listener.shutdown()
            self._listener.server_close()

    @cached_property
    def _listener(self) -> "_Listener":
        listener = _Listener(("127.0.0.1", 0), _Handler)
        listener.claims = self._claims
        threading.Thread(target=listener.serve_forever, name="tools", daemon=True).start()
        return listener


class _Listener(ThreadingTCPServer):
    """Not an HTTPServer, which looks up its own name as it binds. On macOS that can take 35 s."""

    daemon_threads = True
    request_queue_size = 128
    claims: dict[str, Admitted]


class _Handler(BaseHTTPRequestHandler):
    server: _Listener
    timeout = 30
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        self._send(HTTPStatus.METHOD_NOT_ALLOWED)

    do_DELETE = do_GET

    def do_POST(self) -> None:
        admitted = self.server.claims.get(
            self.headers.get("Authorization", "").removeprefix("Bearer ")
        )
        length = self.headers.get("Content-Length", "")
        if admitted is None:
            return self._send(HTTPStatus.FORBIDDEN)  # a 401 would have the agent try OAuth
        if not length.isdecimal() or int(length) > LONGEST_REQUEST:
            return self._send(HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
        try:
            request = dict(storable(json.loads(self.rfile.read(int(length)))))
        except (ValueError, TypeError, RecursionError):
            return self._send(HTTPStatus.BAD_REQUEST)
        if "id" not in request or "method" not in request:
            return self._send(HTTPStatus.ACCEPTED)
        claim, before_call = admitted
        try:
            with closing(connection):
                if request["method"] == "tools/call":
                    before_call()
                reply = _answer(claim, request)
        except LeaseLost:
            return self._send(HTTPStatus.FORBIDDEN)
        except DATABASE_OUTAGES as error:
            logger.warning("The database refused a tool of chat %s: %s", claim.chat_id, error)
            reply = _error(INTERNAL_ERROR, "Orca could not use its database. Try again.")
        except Exception as error:
            logger.exception("A tool of chat %s met a fault in Orca.", claim.chat_id)
            reply = _error(INTERNAL_ERROR, f"Orca met a fault ({type(error).__name__}). Try again.")
        return self._send(HTTPStatus.OK, {"jsonrpc": "2.0", "id": request["id"], **reply})

    def log_message(self, format: str, *args: Any) -> None:
        logger.debug(format, *args)

    def _send(self, status: HTTPStatus, reply: Json | None = None) -> None:
        body = json.dumps(reply).encode() if reply else b""
        try:
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.send_header("Connection", "close")
            self.end_headers()
            self.wfile.write(body)
        except ConnectionError:
            logger.debug("A provider hung up on its call.")


def _answer(claim: Claim, request: Json) -> Json:
    match request:
        case {"method": "initialize", "params": {"protocolVersion": wanted}}:
            hello: Json = {
                "protocolVersion": wanted if wanted in VERSIONS else VERSIONS[0],
                "capabilities": {"tools": {}},
                "serverInfo": {"name": SERVER, "version": __version__},
            }
            return {"result": hello}
        case {"method": "ping"}:
            return {"result": {}}
        case {"method": "tools/list"}:
            return {"result": {"tools": list_tools(claim)}}
        case {"method": "tools/call", "params": {"name": str(name)} as call}:
            _let_the_journal_catch_up(claim, name)
            reply = supervisor().call(claim, name, call.get("arguments") or {})
            images = [
                {"type": "image", "mimeType": image.media_type, "data": image.encoded}
                for image in reply.images
            ]
            content = [{"type": "text", "text": reply.text}, *images]
            # Only Claude Code can end a turn at a result. The others would report it as aborted.
            ending = {"_meta": {"claude/endTurn": True}} if reply.ends_turn else {}
            return {"result": {"content": content, "isError": reply.failed, **ending}}
    return _error(METHOD_NOT_FOUND, "No such method.")


def _let_the_journal_catch_up(claim: Claim, name: str) -> None:
    """A call can overtake the frames that tell of it, and of all that the agent did before."""
    told = Item.objects.filter(chat=claim.chat_id, state=Item.State.OPEN, text=name)
    for wait in CATCH_UP:
        if told.exists():
            return
        time.sleep(wait)


def _error(code: int, message: str) -> Json:
    return {"error": {"code": code, "message": message}}
