"""The dialog of a user's alerts, and of what they want done while they are away."""

from typing import Any, cast

from django import forms
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from sessions_app.access import Need, requires
from sessions_app.actions import receivers, spending
from sessions_app.queries.stoppages import goes_on_after_limits
from sessions_app.rules.alerts import ReceiverFormat
from sessions_app.rules.refusals import Refusal
from sessions_app.web.api.alerts import origin_of
from sessions_app.web.shell.dialogs import requester_of


class ReceiverForm(forms.Form):
    receiver = forms.UUIDField()


@requires(Need.OPERATE_SOMEWHERE)
def dialog(request: HttpRequest) -> HttpResponse:
    user, context = cast(User, request.user), dict[str, Any]()
    try:
        context["tried"] = _act(request)
    except Refusal as refusal:
        context |= {"refusal": refusal, "typed": request.POST}
    context["receivers"] = user.receivers.order_by("created_at")
    context["goes_on"] = goes_on_after_limits(user)
    return render(request, "alerts/dialog.html", context)


def _act(request: HttpRequest) -> str:
    """Returns the id of the receiver that it has sent a test to, if it has."""
    typed, requester = request.POST, requester_of(request)
    if (named := ReceiverForm(typed)).is_valid():
        receiver_id = named.cleaned_data["receiver"]
        if "test" in typed:
            return receivers.try_receiver(requester.user, receiver_id)["id"]
        receivers.remove_receiver(requester, receiver_id)
    elif typed.get("format") in (ReceiverFormat.JSON, ReceiverFormat.NTFY):
        what = (typed.get("url", ""), ReceiverFormat(typed["format"]))
        receivers.add_webhook(requester, *what, origin=origin_of(request))
    elif "standing" in typed:
        spending.choose_going_on(requester, "goes_on" in typed)
    return ""
