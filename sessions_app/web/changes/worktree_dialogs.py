"""The forms that commit, update, publish and remove. Each posts the branch that it showed."""

import json
from functools import partial
from typing import Any
from uuid import UUID

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils.translation import gettext as _
from django_htmx.http import trigger_client_event

from sessions_app.access import Need, requires
from sessions_app.actions.jobs import outcome_of
from sessions_app.actions.ledger import Requester
from sessions_app.actions.worktrees import operations
from sessions_app.models import Worktree
from sessions_app.queries import diffs
from sessions_app.rules.refusals import Refusal
from sessions_app.web.shell.dialogs import Prose, Typed, dialog


class BranchForm(forms.Form):
    branch = forms.CharField(required=False)
    base = forms.CharField(required=False)
    message = Prose(required=False)


class RemovalForm(forms.Form):
    force = forms.BooleanField(required=False)
    delete_branch = forms.CharField(required=False)


@requires(Need.OPERATE)
def commit(request: HttpRequest, worktree_id: UUID) -> HttpResponse:
    worktree = get_object_or_404(Worktree, id=worktree_id)
    paths = _ticked(request)

    def act(requester: Requester, typed: Typed) -> None:
        outcome_of(
            operations.commit(requester, worktree.id, typed["branch"], typed["message"], paths)
        )

    def facts() -> Typed:
        position, changes = diffs.read_changes(worktree, diffs.UNCOMMITTED)
        if not changes.files:
            raise Refusal("nothing_to_commit", _("There is nothing to commit."))
        ticked = set(paths) if request.method == "POST" else {file.path for file in changes.files}
        return {"position": position, "changes": changes, "ticked": ticked}

    return dialog(request, "dialogs/commit.html", BranchForm, act, facts)


@requires(Need.OPERATE)
def discard(request: HttpRequest, worktree_id: UUID) -> HttpResponse:
    worktree, path = get_object_or_404(Worktree, id=worktree_id), request.GET.get("path", "")

    def act(requester: Requester, typed: Typed) -> HttpResponse:
        job = outcome_of(operations.discard(requester, worktree.id, typed["branch"], [path]))
        words = _("Discarded the uncommitted changes to %(path)s.") % {"path": path}
        return outcome(request, worktree, words, undo=job["id"])

    def facts() -> Typed:
        position, changes = diffs.read_changes(worktree, diffs.UNCOMMITTED)
        file = next((each for each in changes.files if each.path == path), None)
        return {"position": position, "file": file}

    return dialog(request, "dialogs/discard.html", BranchForm, act, facts, path=path)


@requires(Need.OPERATE)
def update(request: HttpRequest, worktree_id: UUID) -> HttpResponse:
    worktree = get_object_or_404(Worktree, id=worktree_id)

    def act(requester: Requester, typed: Typed) -> HttpResponse:
        outcome_of(
            operations.update_from_base(requester, worktree.id, typed["branch"], typed["base"])
        )
        return outcome(request, worktree, _("Updated “%(branch)s” from “%(base)s”.") % typed)

    return dialog(request, "dialogs/update.html", BranchForm, act, partial(_about, worktree))


@requires(Need.OPERATE)
def push(request: HttpRequest, worktree_id: UUID) -> HttpResponse:
    worktree = get_object_or_404(Worktree, id=worktree_id)

    def act(requester: Requester, typed: Typed) -> HttpResponse:
        job = outcome_of(operations.push(requester, worktree.id, typed["branch"]))
        words = _("Pushed “%(branch)s” to %(remote)s.") % (typed | job["result"])
        return outcome(request, worktree, words)

    return dialog(request, "dialogs/push.html", BranchForm, act, partial(_about, worktree))


@requires(Need.OPERATE)
def remove(request: HttpRequest, worktree_id: UUID) -> HttpResponse:
    worktree = get_object_or_404(Worktree, id=worktree_id)

    def act(requester: Requester, typed: Typed) -> HttpResponse:
        how = (typed["force"], typed["delete_branch"] or None)
        saved = outcome_of(operations.remove(requester, worktree.id, *how))["result"]
        words = _("Removed the worktree “%(name)s”. Its chats stay readable.") % {"name": worktree}
        return outcome(
            request, worktree, words, saved=saved, trouble=saved["warning"], offer="recreate"
        )

    return dialog(request, "dialogs/remove.html", RemovalForm, act, worktree=worktree)


@requires(Need.OPERATE)
def recreate(request: HttpRequest, worktree_id: UUID) -> HttpResponse:
    worktree = get_object_or_404(Worktree, id=worktree_id)

    def act(requester: Requester, _typed: Typed) -> HttpResponse:
        result = outcome_of(operations.recreate(requester, worktree.id))["result"]
        words = _("Recreated the worktree on the branch “%(branch)s”.") % result
        return outcome(request, worktree, words, trouble=result["warning"])

    return dialog(request, "dialogs/recreate.html", forms.Form, act, worktree=worktree)


def _about(worktree: Worktree) -> Typed:
    about = diffs.describe_branch(worktree)
    title, *others = about["subjects"] or [""]
    message = "\n".join(f"- {subject}" for subject in others)
    return about | {"worktree": worktree, "title": title, "message": message}


def _ticked(request: HttpRequest) -> list[str]:
    """They come as one field, since Django takes no more than a thousand."""
    try:
        return [str(path) for path in json.loads(request.POST.get("paths", "[]"))]
    except (ValueError, TypeError):
        return []


def outcome(request: HttpRequest, worktree: Worktree, words: str, **more: Any) -> HttpResponse:
    context = {"worktree": worktree, "words": words, **more}
    return trigger_client_event(
        render(request, "dialogs/outcome.html", context), "worktree-changed"
    )
