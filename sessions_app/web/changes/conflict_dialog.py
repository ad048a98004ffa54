"""Seeing a merge's conflicts, and resolving, finishing or aborting it."""

from uuid import UUID

from django import forms
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, render
from django.utils.translation import gettext as _

from sessions_app.access import Need, requires
from sessions_app.actions.jobs import outcome_of
from sessions_app.actions.ledger import Requester
from sessions_app.actions.worktrees import conflicts as actions
from sessions_app.models import Worktree
from sessions_app.queries import diffs
from sessions_app.web.changes.worktree_dialogs import BranchForm, outcome
from sessions_app.web.shell.dialogs import Typed, dialog

TEMPLATE = "dialogs/conflicts.html"


class MergeForm(BranchForm):
    abort = forms.BooleanField(required=False)
    begin = forms.BooleanField(required=False)


@requires(Need.OPERATE)
def conflicts(request: HttpRequest, worktree_id: UUID) -> HttpResponse:
    worktree, choices = get_object_or_404(Worktree, id=worktree_id), _choices(request.POST)

    def act(requester: Requester, typed: Typed) -> HttpResponse:
        if typed["abort"]:
            outcome_of(actions.abort_merge(requester, worktree.id))
            return outcome(request, worktree, _("The merge is aborted."))
        if not typed["begin"]:
            outcome_of(actions.finish_merge(requester, worktree.id, choices))
            return outcome(request, worktree, _("The merge is committed."), offer="land")
        job = actions.begin_merge(requester, worktree.id, typed["branch"], typed["base"])
        if outcome_of(job)["result"]["conflicts"]:
            return render(request, TEMPLATE, {"form": MergeForm(), **facts()})
        return outcome(request, worktree, _("It merged with no conflict."), offer="land")

    def facts() -> Typed:
        typed = {choice["path"]: choice for choice in choices}
        files = [(file, typed.get(file.path, {})) for file in diffs.list_conflicts(worktree)]
        return {"position": diffs.read_position(worktree), "files": files}

    return dialog(request, TEMPLATE, MergeForm, act, facts)


def _choices(given: QueryDict) -> list[dict[str, str]]:
    files = enumerate(zip(given.getlist("path"), given.getlist("version"), strict=False), 1)
    return [
        {"path": path, "version": version, "keep": keep}
        | ({"text": given.get(f"text-{n}", "").replace("\r\n", "\n")} if keep == "text" else {})
        for n, (path, version) in files
        if (keep := given.get(f"keep-{n}"))
    ]
