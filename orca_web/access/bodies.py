"""How large a request's body may be, judged from its headers before any of it is kept."""

from contextlib import closing

from django.conf import settings
from django.contrib import auth
from django.contrib.sessions.backends.db import SessionStore
from django.core.exceptions import RequestDataTooBig
from django.db import OperationalError, connection
from django.http import HttpRequest, HttpResponse

from orca_web.access import refusals
from orca_web.access.middleware import OPEN_PATHS, require_sign_in
from sessions_app.actions.chats import attachments
from sessions_app.rules.attachments import MAX_BYTES
from sessions_app.web.api.refusals import as_refusal

BEFORE_SIGN_IN = 64 * 1024  # bytes
UPLOAD_PATH = "/api/v1/attachments"


def limit_for(path: str) -> int:
    if path in OPEN_PATHS:
        return BEFORE_SIGN_IN
    if path == UPLOAD_PATH:
        return MAX_BYTES + BEFORE_SIGN_IN  # with room for the rest of the form
    return int(settings.DATA_UPLOAD_MAX_MEMORY_SIZE)


def too_large(request: HttpRequest) -> HttpResponse:
    is_upload = request.path_info == UPLOAD_PATH
    refusal = attachments.too_large() if is_upload else as_refusal(RequestDataTooBig())
    return refusals.refused(request, refusal)


def refusal_of_a_stranger(request: HttpRequest) -> HttpResponse | None:
    """What the middleware would answer later, if the request is not signed in."""
    request.session = SessionStore(request.COOKIES.get(settings.SESSION_COOKIE_NAME))
    try:
        with closing(connection):
            request.user = auth.get_user(request)
            return require_sign_in(request)
    except OperationalError as error:
        return refusals.refused(request, as_refusal(error))
