from typing import Any, cast

from django.conf import settings
from django.contrib import auth
from django.contrib.auth.forms import SetPasswordForm
from django.contrib.auth.models import User
from django.core.exceptions import NON_FIELD_ERRORS
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import render
from django.utils.http import url_has_allowed_host_and_scheme
from django.utils.translation import gettext as _
from django.views.decorators.debug import sensitive_post_parameters

from orca_web.access import guesses
from orca_web.access.account import make_token, revoke_token, set_password
from orca_web.access.forms import ChangePasswordForm, PasswordForm, TokenForm
from orca_web.access.models import Token
from orca_web.access.tokens import SESSION_TOKEN
from sessions_app.access import Need, requires
from sessions_app.actions.ledger import Requester
from sessions_app.rules.refusals import Refusal
from sessions_app.web.shell.dialogs import requester_of


@requires(Need.NO_ROLE)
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
            onward = HttpResponseRedirect(next_page)
            guesses.remember_browser(onward, form.get_user().get_username())
            return onward

    if password_form.is_bound:  # or the second try would be typed into the token's field
        token_form.fields["token"].widget.attrs["autofocus"] = False
        password_form.fields["password"].widget.attrs["autofocus"] = True
    response = render(
        request,
        "access/login.html",
        {"token_form": token_form, "password_form": password_form, "next": next_page},
        status=403 if token_form.is_bound or password_form.is_bound else 200,
    )
    if password_form.has_error(NON_FIELD_ERRORS, guesses.TOO_MANY):
        response.status_code = 429
    # This address may hold a nearly right token. "no-referrer" would fail the forms' CSRF check.
    response["Referrer-Policy"] = "strict-origin"
    return response


@requires(Need.NO_ROLE)
def account(request: HttpRequest) -> HttpResponse:
    user, typed = cast(User, request.user), request.POST
    requester = requester_of(request)
    context: dict[str, Any] = {}
    try:
        if (unwanted := typed.get("revoke", "")[:18]).isdecimal():
            revoke_token(requester, int(unwanted))
        elif request.method == "POST":
            context["made"] = make_token(requester, typed.get("name", ""))
    except Refusal as refusal:
        context |= {"refusal": refusal, "name": typed.get("name", "")}
    context |= {
        "tokens": user.tokens.order_by("id"),
        "ours": request.session.get(SESSION_TOKEN),
    }
    return render(request, "access/account.html", context)


@sensitive_post_parameters()
@requires(Need.NO_ROLE)
def password(request: HttpRequest) -> HttpResponse:
    user = cast(User, request.user)
    typed = request.POST if request.method == "POST" else None
    form = (
        ChangePasswordForm(request, typed)
        if user.has_usable_password()
        else SetPasswordForm(user, typed, label_suffix="")
    )
    if not form.is_valid():
        return render(request, "access/password.html", {"form": form})
    request.session[SESSION_TOKEN] = None  # or this session would end with the invitation
    request.session.save()
    set_password(Requester(user), password=form.cleaned_data["new_password1"])
    auth.update_session_auth_hash(request, user)
    words = _("Your password is set, and your other browsers are signed out.")
    return render(request, "dialogs/outcome.html", {"words": words})


def _sign_in(request: HttpRequest, user: User, token: Token | None) -> None:
    # Every start opens the link again, and a new CSRF token would break the open tabs.
    if request.user != user:
        auth.login(request, user)
    request.session[SESSION_TOKEN] = token.pk if token else None
