"""The forms that rewind, fork and import, and the way out to a terminal."""

from typing import cast, get_args
from uuid import UUID

from django import forms
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import reverse
from django.utils.dateparse import parse_datetime

from sessions_app import job_kinds
from sessions_app.access import Need, requires
from sessions_app.actions.chats import forking, importing, rewinding
from sessions_app.actions.jobs import outcome_of
from sessions_app.actions.ledger import Requester
from sessions_app.models import Chat, HostJob, Message, Repository, all_agents
from sessions_app.queries import diffs, host_calls, sandbox_policy, steps
from sessions_app.rules.jobs import HostJobState
from sessions_app.web.chat import export
from sessions_app.web.shell.dialogs import Typed, dialog, done


class UndoForm(forms.Form):
    overwrite = forms.BooleanField(required=False)


class RewindForm(UndoForm):
    what = forms.ChoiceField(choices=[(name, name) for name in get_args(rewinding.What)])


class ForkForm(forms.Form):
    worktree_name = forms.CharField(required=False)


class ImportForm(forms.Form):
    conversation = forms.RegexField("^[^:]+:.")


@requires(Need.OPERATE)
def rewind(request: HttpRequest, message_id: UUID) -> HttpResponse:
    message = get_object_or_404(Message, id=message_id)

    def act(requester: Requester, typed: Typed) -> HttpResponse:
        outcome_of(rewinding.rewind(requester, message.id, typed["what"], typed["overwrite"]))
        gives_back = typed["what"] != "files"
        return done(prompt=str(message.id) if gives_back else None, chat=str(message.chat_id))

    def facts() -> Typed:
        no_conversation = rewinding.why_not_conversation(message.chat, message)
        known = {"no_files": rewinding.why_not_files(message)}
        if not known["no_files"]:
            known |= diffs.preview(message.chat.worktree, steps.back_to(message))
        what = "files" if no_conversation else "conversation" if known["no_files"] else "both"
        return known | {"no_conversation": no_conversation, "what": what}

    return dialog(request, "dialogs/rewind.html", RewindForm, act, facts, message=message)


@requires(Need.VIEW)
def undo_rewind(request: HttpRequest, job_id: UUID) -> HttpResponse:
    """Of a discard too."""
    finished = HostJob.objects.filter(kind__in=rewinding.UNDOABLE, state=HostJobState.DONE)
    job = get_object_or_404(finished, id=job_id)

    def act(requester: Requester, typed: Typed) -> HttpResponse:
        outcome_of(rewinding.undo(requester, job.id, typed["overwrite"]))
        # The rewind put its message in the composer, and rewinding again does so again.
        message = Message.objects.filter(
            chat=job.chat_id, item__seq=job.arguments.get("from_seq", 0)
        ).first()
        undone = not job.arguments.get("forward")
        return done(prompt=message and str(message.id), chat=str(job.chat_id), undone=undone)

    def facts() -> Typed:
        return diffs.preview(job.target, steps.undoing(job)) if steps.has_files(job) else {}

    shown = {
        "is_rewind": job.kind == job_kinds.REWIND,
        "forward": job.arguments.get("forward") or job.kind == job_kinds.RESTORE,
        "conversation": "from_seq" in job.arguments,
    }
    return dialog(request, "dialogs/undo_rewind.html", UndoForm, act, facts, **shown)


@requires(Need.OPERATE)
def fork(request: HttpRequest, chat_id: UUID, message_id: UUID | None = None) -> HttpResponse:
    chat = get_object_or_404(Chat, id=chat_id)
    message = get_object_or_404(chat.messages, id=message_id) if message_id else None

    def act(requester: Requester, typed: Typed) -> HttpResponse:
        job = outcome_of(
            forking.fork(requester, chat.id, message_id, typed["worktree_name"] or None)
        )
        prompt = str(message_id) if message_id else None
        return done(go=reverse("chat", args=[job["chat"]]), prompt=prompt, chat=job["chat"])

    shown = {
        "message": message,
        "chat": chat,
        "no_conversation": rewinding.why_not_conversation(chat, message),
        "no_files": message and rewinding.why_not_files(message),
    }
    return dialog(request, "dialogs/fork.html", ForkForm, act, dict, **shown)


@requires(Need.OPERATE)
def import_conversation(request: HttpRequest, repository_id: UUID) -> HttpResponse:
    repository = get_object_or_404(Repository, id=repository_id)

    def act(requester: Requester, typed: Typed) -> str:
        agent, conversation = typed["conversation"].split(":", 1)
        job = outcome_of(
            importing.import_conversation(requester, repository.id, agent, conversation)
        )
        return reverse("chat", args=[job["chat"]])

    def facts() -> Typed:
        sandbox_policy.require_may_import(cast(User, request.user), repository)
        agents = all_agents()
        found = [
            {**each, "label": agents[each["agent"]].label, "at": parse_datetime(each["changed_at"])}
            for each in host_calls.find_conversations.ask(repository.host, repository.id)
        ]
        return {"found": found}

    return dialog(request, "dialogs/import.html", ImportForm, act, facts, repository=repository)


@requires(Need.OPERATE)
def terminal(request: HttpRequest, chat_id: UUID) -> HttpResponse:
    chat = get_object_or_404(Chat, id=chat_id)

    def facts() -> Typed:
        return dict(export.terminal_command(chat))

    return dialog(request, "dialogs/terminal.html", forms.Form, lambda *_: None, facts, chat=chat)
