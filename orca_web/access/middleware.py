from collections.abc import Callable

from django.contrib.auth.models import User
from django.core.exceptions import DisallowedHost
from django.http import HttpRequest, HttpResponse
from ninja.utils import check_csrf

from orca_web.access import refusals
from orca_web.access.tokens import user_for_token

Handler = Callable[[HttpRequest], HttpResponse]

# Static files are open too: WhiteNoise answers for them before sign-in is asked for.
OPEN_PATHS = ("/healthz", "/login")

CONTENT_SECURITY_POLICY = (
    "default-src 'self'; img-src 'self' data:; object-src 'none'; base-uri 'none'; "
    "form-action 'self'; frame-ancestors 'none'"
)


def content_security_policy(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        response.setdefault("Content-Security-Policy", CONTENT_SECURITY_POLICY)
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


def require_sign_in(get_response: Handler) -> Handler:
    """Goes by the path and not by the view, so that no view can be left open by mistake."""

    def middleware(request: HttpRequest) -> HttpResponse:
        return _refusal_for(request) or get_response(request)

    return middleware


def _refusal_for(request: HttpRequest) -> HttpResponse | None:
    if request.path_info in OPEN_PATHS:
        return None
    # Another scheme, such as Basic, is meant for a proxy in front of us.
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    if refusals.is_api(request) and scheme.lower() == "bearer":
        user = user_for_token(token.strip())
        if user is None:
            return refusals.wrong_bearer(request)
        _act_as(request, user)
        return None
    if not request.user.is_authenticated:
        return refusals.not_signed_in(request)
    # The API's views are exempt from Django's check, for the sake of bearer tokens.
    return check_csrf(request) if refusals.is_api(request) else None


def _act_as(request: HttpRequest, user: User) -> None:
    async def auser() -> User:
        return user

    request.user = user
    request.auser = auser
