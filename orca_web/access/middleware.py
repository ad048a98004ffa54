from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast
from uuid import UUID

from django.contrib.auth.models import User
from django.core.exceptions import DisallowedHost
from django.db import OperationalError
from django.http import HttpRequest, HttpResponse
from django.utils.cache import add_never_cache_headers
from ninja.utils import check_csrf

from orca_web.access import permissions, refusals
from orca_web.access.tokens import user_for_token
from orca_web.platform import logs
from sessions_app.access import access_of
from sessions_app.rules.refusals import Refusal
from sessions_app.web.api.refusals import as_refusal

Handler = Callable[[HttpRequest], HttpResponse]

# Static files are open too: WhiteNoise answers for them before sign-in is asked for.
OPEN_PATHS = ("/healthz", "/login")

CONTENT_SECURITY_POLICY = (
    "default-src 'self'; img-src 'self' data:; object-src 'none'; base-uri 'none'; "
    "form-action 'self'; frame-ancestors 'none'"
)


def safe_headers(get_response: Handler) -> Handler:
    """Nothing is cached unless its view says that it may be."""

    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        frames = vars(response).get("frames")
        more = f"; frame-src 'self' {frames}" if frames else ""
        response.setdefault("Content-Security-Policy", CONTENT_SECURITY_POLICY + more)
        if "Cache-Control" not in response:
            add_never_cache_headers(response)
        return response

    return middleware


def require_known_host(get_response: Handler) -> Handler:
    """Django's own refusal is a bare "Bad Request", which says nothing of the mend."""

    def middleware(request: HttpRequest) -> HttpResponse:
        try:
            request.get_host()
        except DisallowedHost:
            return refusals.unknown_host(request)
        return get_response(request)

    return middleware


def refuse_other_origins(get_response: Handler) -> Handler:
    """Another origin's page, such as a preview, may link to Orca, and nothing more.

    If the two are one site, SameSite does not keep the browser from sending our cookies.
    """

    def middleware(request: HttpRequest) -> HttpResponse:
        headers = request.headers
        is_foreign = headers.get("Sec-Fetch-Site") in ("same-site", "cross-site")
        is_link = request.method == "GET" and headers.get("Sec-Fetch-Dest") == "document"
        if is_foreign and not is_link and _bearer_token(request) is None:
            return refusals.from_another_origin(request)
        return get_response(request)

    return middleware


class RequireAccess:
    """No view can be left open by mistake: sign-in goes by the path, and the rest by the view."""

    def __init__(self, get_response: Handler) -> None:
        self._get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        try:
            refusal = _refusal_for(request)
        except OperationalError as error:
            refusal = refusals.refused(request, as_refusal(error))
        return refusal or self._get_response(request)

    def process_view(
        self, request: HttpRequest, view: object, args: object, ids: dict[str, Any]
    ) -> HttpResponse | None:
        # The admin sends all but staff to sign in.
        if request.path_info in OPEN_PATHS or request.path_info.startswith("/admin/"):
            return None
        user = cast(User, request.user)
        try:
            permissions.check(user, access_of(request), request.method or "", view, ids)
        except (Refusal, OperationalError) as error:
            return refusals.refused(request, as_refusal(error))
        with suppress(ValueError):
            logs.also_about(chat=UUID(str(ids.get("chat_id"))))
        return None

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        expected = isinstance(error, OperationalError | Refusal)
        return refusals.refused(request, as_refusal(error)) if expected else None


def require_sign_in(request: HttpRequest) -> HttpResponse | None:
    """Reads only the headers. Returns the refusal, if there is one."""
    if (token := _bearer_token(request)) is None:
        return None if request.user.is_authenticated else refusals.not_signed_in(request)
    if (user := user_for_token(token)) is None:
        return refusals.wrong_bearer(request)
    _act_as(request, user)
    return None


def _refusal_for(request: HttpRequest) -> HttpResponse | None:
    if request.path_info in OPEN_PATHS:
        return None
    # The API's views are exempt from Django's check, for the sake of bearer tokens.
    needs_csrf = refusals.is_api(request) and _bearer_token(request) is None
    return require_sign_in(request) or (check_csrf(request) if needs_csrf else None)


def _bearer_token(request: HttpRequest) -> str | None:
    # Another scheme, such as Basic, is meant for a proxy in front of us.
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    return token.strip() if refusals.is_api(request) and scheme.lower() == "bearer" else None


def _act_as(request: HttpRequest, user: User) -> None:
    async def auser() -> User:
        return user

    request.user = user
    request.auser = auser
