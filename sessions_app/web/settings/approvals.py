"""The dialog that lists a repository's remembered approvals, and adds and removes them."""

from typing import Any
from uuid import UUID

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils.translation import gettext as _

from sessions_app.access import Need, requires
from sessions_app.actions import approvals
from sessions_app.models import Repository
from sessions_app.rules.approvals import RuleKind
from sessions_app.rules.refusals import Refusal
from sessions_app.web.shell.dialogs import requester_of


class RemovalForm(forms.Form):
    remove = forms.UUIDField()


@requires(Need.OPERATE)
def dialog(request: HttpRequest, repository_id: UUID) -> HttpResponse:
    repository, typed = get_object_or_404(Repository, id=repository_id), request.POST
    labels = {
        RuleKind.COMMAND: _("Command"),
        RuleKind.EDITS: _("Edits"),
        RuleKind.FETCH: _("Pages from a host"),
        RuleKind.TOOL: _("MCP tool"),
    }
    context: dict[str, Any] = {"repository": repository, "kinds": labels}
    try:
        if (removal := RemovalForm(typed)).is_valid():
            which = removal.cleaned_data["remove"]
            approvals.remove_approval(requester_of(request), repository.id, which)
        elif typed.get("kind") in labels:
            rule = (RuleKind(typed["kind"]), typed.get("subject", ""))
            approvals.add_approval(requester_of(request), repository.id, *rule)
    except Refusal as refusal:
        context |= {"refusal": refusal, "typed": typed}
    context["approvals"] = approvals.approvals_of(repository.id)
    return render(request, "dialogs/approvals.html", context)
