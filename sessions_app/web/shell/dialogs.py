"""Forms that open over the shell. A refusal draws the form again, with what was typed."""

from collections.abc import Callable
from typing import Any, cast
from uuid import UUID

from django import forms
from django.contrib.auth.models import User
from django.db import OperationalError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import reverse
from django_htmx.http import trigger_client_event

from orca_web.platform.translating import translated
from sessions_app.access import Need, access_of, requires
from sessions_app.actions.chats import controls, messages
from sessions_app.actions.ledger import Requester
from sessions_app.actions.worktrees import cloning, repositories
from sessions_app.models import Chat, Message, Repository
from sessions_app.rules.refusals import STILL_RUNNING, Refusal, Unavailable
from sessions_app.web.api.refusals import as_refusal

Typed = dict[str, Any]


class Prose(forms.CharField):
    def clean(self, value: Any) -> str:
        return str(super().clean(value)).replace("\r\n", "\n")


class RepositoryForm(forms.Form):
    host = forms.CharField(required=False)
    path = forms.CharField(required=False)
    url = forms.CharField(required=False)


class WorktreeForm(forms.Form):
    name = forms.CharField()
    base = forms.CharField(required=False)


class TextForm(forms.Form):
    text = Prose(strip=False)


@requires(Need.STAFF)
def add_repository(request: HttpRequest) -> HttpResponse:
    def act(requester: Requester, typed: Typed) -> str:
        path, host = typed["path"], typed["host"] or None
        if typed["url"]:
            added = cloning.add_by_cloning(requester, typed["url"], path, host)
        else:
            added = repositories.add_repository(requester, path, host)
        return reverse("new_chat", query={"repository": added["id"]})

    hosts = access_of(request).hosts()
    return dialog(request, "dialogs/add_repository.html", RepositoryForm, act, hosts=hosts)


@requires(Need.OPERATE)
def new_worktree(request: HttpRequest, repository_id: UUID) -> HttpResponse:
    repository = get_object_or_404(Repository, id=repository_id)

    def act(requester: Requester, typed: Typed) -> str:
        worktree = repositories.create_worktree(
            requester, repository.id, typed["name"], typed["base"]
        )
        repositories.wait_until_built(UUID(worktree["id"]))
        return reverse("new_chat", query={"worktree": worktree["id"]})

    return dialog(request, "dialogs/new_worktree.html", WorktreeForm, act, repository=repository)


@requires(Need.OPERATE)
def rename_chat(request: HttpRequest, chat_id: UUID) -> HttpResponse:
    def act(requester: Requester, typed: Typed) -> None:
        controls.update_chat(requester, chat_id, typed["text"])

    title = get_object_or_404(Chat, id=chat_id).title
    return dialog(request, "dialogs/rename_chat.html", TextForm, act, text=title)


@requires(Need.OPERATE)
def edit_message(request: HttpRequest, message_id: UUID) -> HttpResponse:
    def act(requester: Requester, typed: Typed) -> None:
        messages.edit_message(requester, message_id, typed["text"])

    text = get_object_or_404(Message, id=message_id).text
    template = "dialogs/edit_message.html"
    return dialog(request, template, TextForm, act, text=text, message_id=message_id)


def dialog(
    request: HttpRequest,
    template: str,
    form_class: type[forms.Form],
    act: Callable[[Requester, Typed], HttpResponse | str | None],
    facts: Callable[[], dict[str, Any]] = dict,
    **context: Any,
) -> HttpResponse:
    """`act` makes the change, and may return the address to go to next, or what to show.

    `facts` is for what must be asked of a worker, and only if the form is to be drawn.
    """
    form = form_class(request.POST if request.method == "POST" else None, initial=context)
    if form.is_valid():
        requester = requester_of(request)
        try:
            outcome = act(requester, form.cleaned_data)
        except (Refusal, OperationalError) as error:
            refusal = context["refusal"] = as_refusal(error)
            form.add_error(None, refusal.message)
            if refusal.code in STILL_RUNNING:
                context["op_id"] = requester.op_id  # so that pressing again only goes on waiting
        else:
            return outcome if isinstance(outcome, HttpResponse) else done(go=outcome)
    try:
        known = facts()
    except Refusal as refusal:
        if not form.is_bound:
            return render(request, "dialogs/outcome.html", {"trouble": refusal.message})
        if isinstance(refusal, Unavailable):
            # The page shows this in the form that it has. A new one would lack its branch.
            words = translated(context.get("refusal", refusal).message)
            return HttpResponse(words, "text/plain; charset=utf-8", refusal.status)
        known = {}
    form.initial = {**form.initial, **known}
    return render(request, template, {"form": form, **context, **known})


def requester_of(request: HttpRequest) -> Requester:
    return Requester(cast(User, request.user), request.POST.get("op_id"))


def done(**detail: object) -> HttpResponse:
    return trigger_client_event(HttpResponse(status=204), "dialog-done", detail)
