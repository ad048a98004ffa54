from django.conf import settings
from django.contrib import auth
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import render
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.cache import never_cache

from orca_web.access.forms import PasswordForm, TokenForm
from orca_web.access.models import Token
from orca_web.access.tokens import SESSION_TOKEN


@never_cache
def login(request: HttpRequest) -> HttpResponse:
    given = request.POST if request.method == "POST" else request.GET
    next_page = given.get("next", "")
    if not url_has_allowed_host_and_scheme(next_page, allowed_hosts=None):
        next_page = settings.LOGIN_REDIRECT_URL

    token_form = TokenForm(given if "token" in given else None)
    password_form = PasswordForm(request, request.POST if "username" in request.POST else None)
    for form in (token_form, password_form):
        if form.is_valid():
            _sign_in(request, form.get_user(), token_form.found if form is token_form else None)
            return HttpResponseRedirect(next_page)

    response = render(
        request,
        "access/login.html",
        {"token_form": token_form, "password_form": password_form, "next": next_page},
        status=403 if token_form.is_bound or password_form.is_bound else 200,
    )
    # This address may hold a nearly right token. "no-referrer" would fail the forms' CSRF check.
    response["Referrer-Policy"] = "strict-origin"
    return response


def _sign_in(request: HttpRequest, user: User, token: Token | None) -> None:
    # Every start opens the link again, and a new CSRF token would break the open tabs.
    if request.user != user:
        auth.login(request, user)
    request.session[SESSION_TOKEN] = token.pk if token else None
