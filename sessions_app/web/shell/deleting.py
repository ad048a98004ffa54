"""The confirmations for deleting a chat, and for removing a repository or a host."""

from uuid import UUID

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import reverse

from sessions_app.access import Need, requires
from sessions_app.actions.deleting import operations
from sessions_app.actions.ledger import Requester
from sessions_app.models import Chat, Host, Repository, Worktree
from sessions_app.queries import obstacles
from sessions_app.web.shell.dialogs import Typed, dialog, done


@requires(Need.OPERATE)
def delete_chat(request: HttpRequest, chat_id: UUID) -> HttpResponse:
    def act(requester: Requester, _typed: Typed) -> HttpResponse:
        operations.once_cleaned_up(operations.delete_chat(requester, chat_id))
        return done(go=reverse("new_chat"), deleted=str(chat_id))

    def facts() -> Typed:
        chat = get_object_or_404(Chat, id=chat_id)
        host = chat.worktree.repository.host
        return {
            "chat": chat,
            "offline_host": None if host.workers.serving().exists() else host,
            "obstacle": obstacles.to_deleting_chat(chat),
        }

    return dialog(request, "dialogs/delete_chat.html", forms.Form, act, facts, is_final=True)


@requires(Need.STAFF)
def remove_repository(request: HttpRequest, repository_id: UUID) -> HttpResponse:
    def act(requester: Requester, _typed: Typed) -> HttpResponse:
        operations.once_cleaned_up(operations.remove_repository(requester, repository_id))
        return done(go=reverse("new_chat"))

    def facts() -> Typed:
        repository = get_object_or_404(Repository, id=repository_id)
        return {
            "repository": repository,
            "chats": Chat.objects.listed().filter(worktree__repository=repository).count(),
            "has_saved_work": repository.worktrees.filter(state=Worktree.State.REMOVED).exists(),
            "obstacle": obstacles.to_removing_repository(repository),
        }

    return dialog(request, "dialogs/remove_repository.html", forms.Form, act, facts, is_final=True)


@requires(Need.STAFF)
def remove_host(request: HttpRequest, host_id: UUID) -> HttpResponse:
    def act(requester: Requester, _typed: Typed) -> HttpResponse:
        operations.once_cleaned_up(operations.remove_host(requester, host_id))
        return done(go=reverse("fleet"))

    def facts() -> Typed:
        host = get_object_or_404(Host, id=host_id)
        return {
            "host": host,
            "repositories": host.repositories.order_by("name"),
            "chats": Chat.objects.listed().filter(worktree__repository__host=host).count(),
            "obstacle": obstacles.to_removing_host(host),
        }

    return dialog(request, "dialogs/remove_host.html", forms.Form, act, facts, is_final=True)
