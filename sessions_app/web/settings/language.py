"""The language of the page, which is the browser's own unless the reader chooses another."""

from collections.abc import Awaitable, Callable
from typing import Any, cast

from django.conf import settings
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse, QueryDict
from django.utils import translation
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRefresh

from sessions_app.access import Need, requires
from sessions_app.actions import receivers

Application = Callable[[Any, Any, Any], Awaitable[None]]


@require_POST
@requires(Need.NO_ROLE)
def choose(request: HttpRequest) -> HttpResponse:
    """Django's own view has no way back to following the browser."""
    response, cookie = HttpResponseClientRefresh(), settings.LANGUAGE_COOKIE_NAME
    if (chosen := request.POST.get("language", "")) in dict(settings.LANGUAGES):
        response.set_cookie(cookie, chosen, settings.LANGUAGE_COOKIE_AGE, samesite="Lax")
        request.COOKIES[cookie] = chosen
    else:
        response.delete_cookie(cookie)
        request.COOKIES.pop(cookie, None)
    receivers.set_language(cast(User, request.user), translation.get_language_from_request(request))
    return response


def in_language_of_page(application: Application) -> Application:
    """A page names its language, since not every browser tells a socket the reader's."""

    async def speaking(scope: Any, receive: Any, send: Any) -> None:
        asked = QueryDict(scope.get("query_string")).get("language", "")
        with translation.override(asked if asked in dict(settings.LANGUAGES) else "en"):
            await application(scope, receive, send)

    return speaking
