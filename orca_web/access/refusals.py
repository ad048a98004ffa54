"""What a request that is turned away gets: JSON under /api/, and words or a redirect elsewhere."""

from urllib.parse import urlencode, urlsplit, urlunsplit

from django.http import HttpRequest, HttpResponse, HttpResponseRedirect, JsonResponse
from django.urls import reverse
from django.utils.translation import gettext as _

from orca_web.platform.translating import translated
from sessions_app.queries.previews import by_loopback_address
from sessions_app.rules.refusals import Refusal
from sessions_app.web.shell import pages


def is_api(request: HttpRequest) -> bool:
    return request.path_info.startswith("/api/") or request.path_info == "/metrics"


def refused(request: HttpRequest, refusal: Refusal) -> HttpResponse:
    route = request.resolver_match and request.resolver_match.url_name
    if route in ("chat", "fleet") and refusal.status < 500 and not is_api(request):
        return pages.refused(request, refusal)
    return _refusal(request, refusal.status, refusal.code, translated(refusal.message))


def unknown_host(request: HttpRequest) -> HttpResponse:
    message = _(
        "Orca does not answer to the name “%(host)s”. To reach it there, set ORCA_PUBLIC_URL to "
        "the address you use, like https://orca.example.com, and start it again."
    ) % {"host": request.headers.get("Host", "")}
    return _refusal(request, 400, "unknown_host", message)


def csrf_failed(request: HttpRequest, reason: str = "") -> HttpResponse:
    message = _(
        "Orca could not tell that this request came from its own page, so nothing was changed. "
        "Reload the page and try again. Behind a proxy, ORCA_PUBLIC_URL must be the address in "
        "the browser. A script should call the API with “Authorization: Bearer TOKEN”. "
        "The CSRF check said: %(reason)s"
    ) % {"reason": reason}
    return _refusal(request, 403, "csrf_failed", message)


def from_another_origin(request: HttpRequest) -> HttpResponse:
    message = _("Orca takes no requests from the pages of another address, such as a preview.")
    return _refusal(request, 403, "other_origin", message)


def wrong_bearer(request: HttpRequest) -> HttpResponse:
    message = _(
        "That token is wrong or was revoked. Make one under Settings, Account, or take it from "
        "the sign-in link that “orca-web serve” prints when it starts."
    )
    return _unauthenticated(request, message)


def not_signed_in(request: HttpRequest) -> HttpResponse:
    if is_api(request):
        message = _(
            "Send “Authorization: Bearer TOKEN”, with a token from Settings, Account, or from "
            "the sign-in link that “orca-web serve” prints when it starts."
        )
        return _unauthenticated(request, message)
    if request.headers.get("HX-Request"):
        # Come back to the page, not to the fragment that it asked for.
        page = urlsplit(request.headers.get("HX-Current-URL", ""))
        response = _unauthenticated(request, _("Sign in to continue."))
        response["HX-Redirect"] = _login_url(urlunsplit(page._replace(scheme="", netloc="")))
        return response
    if elsewhere := by_loopback_address(request):
        return HttpResponseRedirect(elsewhere)
    # The way back is a GET, which the target of a form would refuse.
    can_return = request.method in ("GET", "HEAD")
    return HttpResponseRedirect(_login_url(request.get_full_path() if can_return else ""))


def _login_url(next_page: str) -> str:
    query = f"?{urlencode({'next': next_page}, safe='/')}" if next_page else ""
    return reverse("login") + query


def _unauthenticated(request: HttpRequest, message: str) -> HttpResponse:
    response = _refusal(request, 401, "unauthenticated", message)
    response["WWW-Authenticate"] = "Bearer"
    return response


def _refusal(request: HttpRequest, status: int, code: str, message: str) -> HttpResponse:
    if is_api(request):
        return JsonResponse({"code": code, "message": message}, status=status)
    return HttpResponse(message, status=status, content_type="text/plain; charset=utf-8")
