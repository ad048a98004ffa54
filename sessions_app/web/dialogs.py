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

from sessions_app.actions import chats, messages, repositories
from sessions_app.actions.ledger import Asker
from sessions_app.models import Chat, Message, Repository
from sessions_app.rules.refusals import Refusal
from sessions_app.web.api.refusals import as_refusal


class RepositoryForm(forms.Form):
    path = forms.CharField()


class WorktreeForm(forms.Form):
    name = forms.CharField()
    base = forms.CharField(required=False)


class TextForm(forms.Form):
    text = forms.CharField(strip=False)


def add_repository(request: HttpRequest) -> HttpResponse:
    def act(asker: Asker, typed: dict[str, str]) -> str:
        worktrees = repositories.add_repository(asker, typed["path"])["worktrees"]
        return _new_chat_in(worktrees[0]["id"] if worktrees else "")

    return _dialog(request, "dialogs/add_repository.html", RepositoryForm, act)


def new_worktree(request: HttpRequest, repository_id: UUID) -> HttpResponse:
    repository = get_object_or_404(Repository, id=repository_id)

    def act(asker: Asker, typed: dict[str, str]) -> str:
        worktree = repositories.create_worktree(asker, repository.id, typed["name"], typed["base"])
        repositories.wait_until_built(UUID(worktree["id"]))
        return _new_chat_in(worktree["id"])

    return _dialog(request, "dialogs/new_worktree.html", WorktreeForm, act, repository=repository)


def rename_chat(request: HttpRequest, chat_id: UUID) -> HttpResponse:
    def act(asker: Asker, typed: dict[str, str]) -> None:
        chats.update_chat(asker, chat_id, typed["text"])

    title = get_object_or_404(Chat, id=chat_id).title
    return _dialog(request, "dialogs/rename_chat.html", TextForm, act, text=title)


def edit_message(request: HttpRequest, message_id: UUID) -> HttpResponse:
    def act(asker: Asker, typed: dict[str, str]) -> None:
        messages.edit_message(asker, message_id, typed["text"].replace("\r\n", "\n"))

    text = get_object_or_404(Message, id=message_id).text
    return _dialog(request, "dialogs/edit_message.html", TextForm, act, text=text)


def _new_chat_in(worktree_id: str) -> str:
    return reverse("new_chat", query={"worktree": worktree_id})


def _dialog(
    request: HttpRequest,
    template: str,
    form_class: type[forms.Form],
    act: Callable[[Asker, dict[str, str]], str | None],
    **context: Any,
) -> HttpResponse:
    """`act` makes the change, and may return the address to go to next."""
    form = form_class(request.POST if request.method == "POST" else None, initial=context)
    if form.is_valid():
        try:
            go_to = act(
                Asker(cast(User, request.user), request.POST.get("op_id")), form.cleaned_data
            )
        except (Refusal, OperationalError) as error:
            form.add_error(None, as_refusal(error).message)
        else:
            return trigger_client_event(HttpResponse(status=204), "dialog-done", {"go": go_to})
    return render(request, template, {"form": form, **context})
