"""A pull request's dialogs. The one that shows it follows it, so nothing is typed in that one."""

import hashlib
from collections.abc import Callable
from typing import Any
from uuid import UUID

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.template.loader import render_to_string
from django.views.decorators.http import require_POST, require_safe
from django_htmx.http import trigger_client_event

from review_app.models import PullRequest
from review_app.pulls import actions, drafting
from review_app.pulls.store import find_pull_request, held_until
from review_app.rules.pulls import MOST_ROUNDS, FeedbackKind, FeedbackState, PullState, read_number
from sessions_app.access import Need, access_of, requires
from sessions_app.actions.jobs import outcome_of
from sessions_app.actions.ledger import Requester
from sessions_app.actions.worktrees.repositories import find_worktree
from sessions_app.models import Role
from sessions_app.queries import diffs
from sessions_app.rules.refusals import NotFound, Refusal
from sessions_app.web.shell.dialogs import Prose, Typed, dialog, requester_of

SETTLED = (FeedbackState.POSTED, FeedbackState.DISMISSED)


class OpeningForm(forms.Form):
    branch = forms.CharField(required=False)
    base = forms.CharField(required=False)
    title = forms.CharField(required=False)
    message = Prose(required=False)
    draft = forms.BooleanField(required=False)
    commit = forms.BooleanField(required=False)
    proof = forms.BooleanField(required=False)
    automatic = forms.BooleanField(required=False)


class MergeForm(forms.Form):
    head = forms.CharField()
    method = forms.CharField(required=False)
    in_spite_of_checks = forms.BooleanField(required=False)


class TextForm(forms.Form):
    text = Prose(required=False)


@requires(Need.OPERATE)
def open_one(request: HttpRequest, worktree_id: UUID) -> HttpResponse:
    worktree = find_worktree(worktree_id)
    if (
        request.method == "GET"
        and PullRequest.objects.filter(worktree=worktree, state=PullState.OPEN).exists()
    ):
        return _show(request, worktree_id)

    def act(requester: Requester, typed: Typed) -> HttpResponse:
        options = (name for name in actions.OPTIONS if typed[name])
        what = (typed["branch"], typed["base"], typed["title"], typed["message"], *options)
        outcome_of(actions.open_pull_request(requester, worktree_id, *what))
        return _changed(request, worktree_id)

    def facts() -> Typed:
        about = diffs.describe_branch(worktree)
        title, body = drafting.draft(worktree, about["subjects"])
        message = "\n\n".join(filter(None, [drafting.summary(worktree), body]))
        if about["uncommitted"]:
            about["changes"] = diffs.read_changes(worktree, diffs.UNCOMMITTED)[1]
        return about | {"title": title, "message": message, "checked": drafting.proof(worktree)}

    usual = {"worktree": worktree, "commit": True, "proof": True, "most_rounds": MOST_ROUNDS}
    return dialog(request, "pulls/open.html", OpeningForm, act, facts, **usual)


@require_safe
@requires(Need.VIEW)
def show(request: HttpRequest, worktree_id: UUID) -> HttpResponse:
    return _show(request, worktree_id)


@require_POST
@requires(Need.OPERATE)
def press(request: HttpRequest, worktree_id: UUID) -> HttpResponse:
    """One of the buttons in the dialog that shows it."""
    asked, (button, _space, number) = (
        (requester_of(request), worktree_id),
        request.POST.get("do", "").partition(" "),
    )
    buttons: dict[str, Callable[[], object]] = {
        "refresh": lambda: outcome_of(actions.refresh_pull_request(*asked)),
        "ready": lambda: outcome_of(actions.mark_ready(*asked)),
        "send": lambda: outcome_of(actions.send_feedback(*asked)),
        "automatic": lambda: actions.change_pull_request(*asked, automatic=True),
        "manual": lambda: actions.change_pull_request(*asked, automatic=False),
        "noted": lambda: actions.change_pull_request(*asked, None, dismiss_notice=True),
        "dismiss": lambda: actions.dismiss_feedback(*asked, read_number(number)),
        "post": lambda: outcome_of(actions.post_reply(*asked, read_number(number), None)),
    }
    try:
        buttons.get(button, dict)()
    except Refusal as refusal:
        return _show(request, worktree_id, refusal.message)
    return _changed(request, worktree_id)


@requires(Need.OPERATE)
def link(request: HttpRequest, worktree_id: UUID) -> HttpResponse:
    def act(requester: Requester, typed: Typed) -> HttpResponse:
        outcome_of(actions.link_pull_request(requester, worktree_id, typed["text"]))
        return _changed(request, worktree_id)

    return dialog(request, "pulls/link.html", TextForm, act, worktree=find_worktree(worktree_id))


@requires(Need.OPERATE)
def merge(request: HttpRequest, worktree_id: UUID) -> HttpResponse:
    def act(requester: Requester, typed: Typed) -> HttpResponse:
        how = (typed["head"], typed["method"], typed["in_spite_of_checks"])
        outcome_of(actions.merge_pull_request(requester, worktree_id, *how))
        return _changed(request, worktree_id)

    def facts() -> Typed:
        pull = find_pull_request(worktree_id)
        about = {} if pull.worktree.is_gone else diffs.describe_branch(pull.worktree)
        differs = about and (about["uncommitted"] or about["position"]["head"] != pull.head)
        return {"pull_request": pull, "differs": differs}

    return dialog(request, "pulls/merge.html", MergeForm, act, facts)


@requires(Need.OPERATE)
def push(request: HttpRequest, worktree_id: UUID) -> HttpResponse:
    def act(requester: Requester, typed: Typed) -> HttpResponse:
        outcome_of(actions.push_to_pull_request(requester, worktree_id, typed["text"]))
        return _changed(request, worktree_id)

    def facts() -> Typed:
        pull = find_pull_request(worktree_id)
        return {
            "pull_request": pull,
            "changes": diffs.read_changes(pull.worktree, diffs.UNCOMMITTED)[1],
        }

    return dialog(request, "pulls/push.html", TextForm, act, facts)


@requires(Need.OPERATE)
def reply(request: HttpRequest, worktree_id: UUID, number: int) -> HttpResponse:
    def act(requester: Requester, typed: Typed) -> HttpResponse:
        outcome_of(actions.post_reply(requester, worktree_id, number, typed["text"]))
        return _changed(request, worktree_id)

    def facts() -> Typed:
        pull = find_pull_request(worktree_id)
        feedback = actions.find_feedback(pull, number)
        return {"pull_request": pull, "feedback": feedback, "text": feedback.answer}

    return dialog(request, "pulls/reply.html", TextForm, act, facts)


def _changed(request: HttpRequest, worktree_id: UUID) -> HttpResponse:
    return trigger_client_event(_show(request, worktree_id), "worktree-changed")


def _show(request: HttpRequest, worktree_id: UUID, refusal: str = "") -> HttpResponse:
    try:
        pull = find_pull_request(worktree_id)
    except NotFound as missing:
        return render(request, "dialogs/outcome.html", {"trouble": refusal or missing.message})
    comments = list(pull.feedback.exclude(kind=FeedbackKind.CHECK))
    context: dict[str, Any] = {
        "pull_request": pull,
        "worktree": pull.worktree,
        "comments": [each for each in comments if each.state not in SETTLED],
        "settled": [each for each in comments if each.state in SETTLED],
        "held_until": held_until(pull.worktree.repository),
        "most_rounds": MOST_ROUNDS,
        "operates": access_of(request).may(Role.OPERATE, pull.worktree.repository_id),
    }
    drawn = render_to_string("pulls/status.html", context)
    stamp = hashlib.blake2s(drawn.encode(), digest_size=8).hexdigest()
    if request.GET.get("stamp") == stamp:
        return HttpResponse(status=204)  # so that what is unfolded or selected stays so
    # After one of its own buttons, the reader keeps their place.
    context |= {"drawn": drawn, "stamp": stamp, "refusal": refusal, "pressed": "do" in request.POST}
    return render(request, "pulls/dialog.html", context)
