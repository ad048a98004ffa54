"""The dialog in which staff say who may view or operate a repository."""

from typing import Any
from uuid import UUID

from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils.translation import gettext as _

from sessions_app.access import Need, requires
from sessions_app.actions.members import members_of, set_member
from sessions_app.actions.worktrees.commands import change_repository
from sessions_app.models import Repository, Role
from sessions_app.rules.refusals import Refusal
from sessions_app.web.shell.dialogs import requester_of


@requires(Need.STAFF)
def dialog(request: HttpRequest, repository_id: UUID) -> HttpResponse:
    repository, typed = get_object_or_404(Repository, id=repository_id), request.POST
    labels = {"": _("No access"), Role.VIEW: _("May view"), Role.OPERATE: _("May operate")}
    context: dict[str, Any] = {"repository": repository, "roles": labels}
    if request.method == "POST":
        role = next((each for each in Role if each == typed.get("role")), None)
        requester = requester_of(request)
        try:
            if "sandbox" in typed:
                required = {"sandbox_required": "required" in typed}
                change_repository(requester, repository.id, required)
                repository.refresh_from_db()
            else:
                context["changed"] = set_member(
                    requester, repository.id, typed.get("user", ""), role
                )
        except Refusal as refusal:
            context["refusal"] = refusal
    roles = {member["user"]: member["role"] for member in members_of(repository.id)}
    users = User.objects.filter(is_active=True).order_by("is_staff", "username")
    context["users"] = [(user, roles.get(user.username, "")) for user in users]
    return render(request, "dialogs/members.html", context)
