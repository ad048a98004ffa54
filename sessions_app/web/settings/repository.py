"""A repository's commands: the form for them, and the card that suggests them."""

import re
from typing import Any, cast
from uuid import UUID

from django import forms
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from orca_web.platform.translating import translated
from sessions_app.access import Need, requires
from sessions_app.actions.ledger import Requester
from sessions_app.actions.worktrees import commands, operations
from sessions_app.models import Repository, Worktree
from sessions_app.queries import sandbox_policy
from sessions_app.rules.domains import still_refused
from sessions_app.rules.refusals import BadInput, Refusal
from sessions_app.web.shell.dialogs import Prose, Typed, dialog, requester_of


class RunCommandsForm(forms.Form):
    setup_command = Prose(required=False)
    run_commands = Prose(required=False)

    def clean_run_commands(self) -> dict[str, str]:
        """An indented line goes on with the command above it."""
        lines = re.split(r"\n(?=\S)", self.cleaned_data["run_commands"])
        named = [line.partition("=") for line in lines if line]
        if not all(equals for _name, equals, _command in named):
            raise forms.ValidationError(_("Write each run command as `name = command`."))
        return {name.strip(): command.replace("\n  ", "\n") for name, _equals, command in named}


def as_lines(run_commands: dict[str, str]) -> str:
    runs = (f"{name} = {command}" for name, command in run_commands.items())
    return "\n".join(run.replace("\n", "\n  ") for run in runs)


class CommandsForm(RunCommandsForm):
    push_after_landing = forms.BooleanField(required=False)
    remove_after_landing = forms.BooleanField(required=False)
    lands_by = forms.TypedChoiceField(choices=Repository.LandsBy, required=False, empty_value=None)
    branch_prefix = forms.CharField(required=False)
    check_command = Prose(required=False)
    check_folders = Prose(required=False)
    check_ports = forms.CharField(required=False)
    unsandboxed_checks = forms.BooleanField(required=False)
    allowed_domains = Prose(required=False)

    def clean_allowed_domains(self) -> list[str]:
        typed = self.cleaned_data["allowed_domains"].replace(",", " ").split()
        return [*typed, *cast(QueryDict, self.data).getlist("also_allow")]

    def clean_check_folders(self) -> list[str]:
        lines = self.cleaned_data["check_folders"].splitlines()
        return [folder for line in lines if (folder := line.strip().strip("\"'"))]

    def clean_check_ports(self) -> list[int | str]:
        words = self.cleaned_data["check_ports"].replace(",", " ").split()
        return [int(word) if word.isdecimal() and len(word) < 6 else word for word in words]


def _by_its_label(refusal: str) -> str:
    """It begins with the setting's name in the API, which the form does not show."""
    labels = {
        "setup_command": _("Setup command"),
        "check_command": _("Check command"),
        "run_commands": _("Run commands"),
        "branch_prefix": _("Prefix for new branches"),
        "check_folders": _("Folders that a check may read"),
        "check_ports": _("Ports of this machine that a check may reach"),
        "allowed_domains": _("Allowed domains"),
    }
    quoted = refusal.partition(" ")[0]
    name = quoted.strip("`")
    return (
        translated(refusal).replace(quoted, f"“{labels[name]}”", 1) if name in labels else refusal
    )


@requires(Need.OPERATE)
def repository_settings(request: HttpRequest, repository_id: UUID) -> HttpResponse:
    repository = get_object_or_404(Repository, id=repository_id)

    held = sandbox_policy.is_held(cast(User, request.user), repository)
    stored = " ".join(repository.allowed_domains)
    domains_shown = request.POST.get("domains_shown", "" if request.POST else stored).split()

    def act(requester: Requester, typed: Typed) -> None:
        if held:  # whose form lacks the rest
            typed = {name: typed[name] for name in typed.keys() & commands.WITHIN_THE_SANDBOX}
        try:
            commands.change_repository(requester, repository.id, typed, domains_shown=domains_shown)
        except BadInput as refusal:
            raise BadInput(refusal.code, _by_its_label(refusal.message)) from None

    shown: dict[str, Any] = {name: vars(repository)[name] for name in CommandsForm.base_fields}
    shown |= {
        "run_commands": as_lines(repository.run_commands),
        "check_folders": "\n".join(repository.check_folders),
        "check_ports": ", ".join(map(str, repository.check_ports)),
        "allowed_domains": "\n".join(repository.allowed_domains),
        "domains_shown": " ".join(domains_shown),
        "refused_domains": still_refused(repository.refused_domains, repository.allowed_domains),
        "also_allow": request.POST.getlist("also_allow"),
        "repository": repository,
        "held": held,
        "removed": operations.removed_from(repository),
    }
    return dialog(request, "dialogs/repository.html", CommandsForm, act, **shown)


@require_POST
@requires(Need.OPERATE)
def answer_suggestion(request: HttpRequest, worktree_id: UUID) -> HttpResponse:
    """Takes the card's place with nothing, or with the card and why it was refused."""
    worktree, given = get_object_or_404(Worktree, id=worktree_id), request.POST
    asked = (requester_of(request), worktree.repository_id, given.get("digest", "")[:16])
    try:
        if "dismiss" in given:
            commands.dismiss_suggestion(*asked)
        else:
            commands.accept_suggestion(*asked, "unsandboxed" in given, worktree.id)
    except Refusal as refusal:
        context = {"worktree": worktree, "refusal": refusal.message}
        return render(request, "shell/suggestion.html", context)
    return HttpResponse()
