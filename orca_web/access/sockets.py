from collections.abc import Awaitable, Callable
from typing import Any, cast
from urllib.parse import urlsplit

from channels.auth import AuthMiddlewareStack
from channels.security.websocket import WebsocketDenier
from django.conf import settings
from django.db import OperationalError
from django.http.request import split_domain_port, validate_host

Application = Callable[[Any, Any, Any], Awaitable[None]]


def signed_in(application: Application) -> Application:
    """Admit only the WebSockets that our own pages open for a signed-in user."""
    deny = WebsocketDenier.as_asgi()

    async def guard(scope: Any, receive: Any, send: Any) -> None:
        admitted = _is_from_our_page(scope) and scope["user"].is_authenticated
        await (application if admitted else deny)(scope, receive, send)

    with_user = cast(Application, AuthMiddlewareStack(guard))

    async def unless_database_is_down(scope: Any, receive: Any, send: Any) -> None:
        try:
            await with_user(scope, receive, send)
        except OperationalError:  # the page tries again, and its requests report the outage
            await send({"type": "websocket.close"})

    return unless_database_is_down


def _is_from_our_page(scope: dict[str, Any]) -> bool:
    # Channels' own validator ignores the port, and so trusts every other app on localhost.
    headers = dict(scope["headers"])
    host = headers.get(b"host", b"").decode("latin-1").lower()
    origin = headers.get(b"origin", b"").decode("latin-1").lower()
    name, _port = split_domain_port(host)
    if not (origin and validate_host(name, settings.ALLOWED_HOSTS)):
        return False
    public_url = settings.ORCA.public_url
    if origin == public_url:
        return True
    # Behind a TLS proxy the socket looks plain, but a plain page of that name is not ours.
    if host == urlsplit(public_url).netloc:
        return False
    scheme = "https" if scope.get("scheme") == "wss" else "http"
    return bool(origin == f"{scheme}://{host}")
