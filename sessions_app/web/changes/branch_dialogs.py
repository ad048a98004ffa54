"""The forms that rename a worktree's branch, and say what follows when its agent finishes."""

from uuid import UUID

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404

from sessions_app.access import Need, requires
from sessions_app.actions.jobs import outcome_of
from sessions_app.actions.ledger import Requester
from sessions_app.actions.worktrees import branches
from sessions_app.actions.worktrees.trusting import require_trustable, trust_worktree
from sessions_app.models import Worktree
from sessions_app.models.choices import choices
from sessions_app.rules.refusals import Refusal
from sessions_app.rules.worktrees import WhenDone
from sessions_app.web.shell.composer import when_done_labels
from sessions_app.web.shell.dialogs import Typed, dialog


class RenameForm(forms.Form):
    branch = forms.CharField()
    name = forms.CharField()


class WhenDoneForm(forms.Form):
    when_done = forms.TypedChoiceField(choices=choices(WhenDone), coerce=WhenDone)


@requires(Need.OPERATE)
def rename_branch(request: HttpRequest, worktree_id: UUID) -> HttpResponse:
    def act(requester: Requester, typed: Typed) -> None:
        outcome_of(branches.rename_branch(requester, worktree_id, typed["branch"], typed["name"]))

    branch = get_object_or_404(Worktree, id=worktree_id).branch
    template = "dialogs/rename_branch.html"
    return dialog(request, template, RenameForm, act, branch=branch, name=branch)


@requires(Need.OPERATE)
def when_done(request: HttpRequest, worktree_id: UUID) -> HttpResponse:
    def act(requester: Requester, typed: Typed) -> None:
        branches.choose_when_done(requester, worktree_id, typed["when_done"])

    shown = {"when_done": get_object_or_404(Worktree, id=worktree_id).when_done}
    endings = when_done_labels()
    return dialog(
        request, "dialogs/when_done.html", WhenDoneForm, act, dict, endings=endings, **shown
    )


@requires(Need.OPERATE)
def trust(request: HttpRequest, worktree_id: UUID) -> HttpResponse:
    def act(requester: Requester, typed: Typed) -> None:
        trust_worktree(requester, worktree_id)

    def facts() -> dict[str, object]:
        try:
            require_trustable(worktree)
        except Refusal as refusal:
            return {"obstacle": refusal.message, "is_final": True}
        return {}

    worktree = get_object_or_404(Worktree, id=worktree_id)
    return dialog(request, "dialogs/trust.html", forms.Form, act, facts, worktree=worktree)
