from uuid import UUID

from django import forms
from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from sessions_app.access import Need, requires
from sessions_app.actions.chats.handing_over import hand_over
from sessions_app.actions.ledger import Requester
from sessions_app.models import all_agents
from sessions_app.web.shell.dialogs import Prose, Typed, dialog
from sessions_app.web.shell.pages import find_chat


class SuccessorForm(forms.Form):
    agent = forms.CharField()
    text = Prose(required=False)


@requires(Need.OPERATE)
def continue_with(request: HttpRequest, chat_id: UUID) -> HttpResponse:
    def act(requester: Requester, typed: Typed) -> str:
        successor = hand_over(requester, chat_id, typed["agent"], {}, typed["text"])
        return reverse("chat", args=[successor["id"]])

    chat = find_chat(chat_id)
    others = sorted(all_agents().values(), key=lambda agent: agent.name == chat.agent)
    about = {"chat": chat, "agents": others, "waiting": chat.messages.queued().count()}
    return dialog(request, "dialogs/continue_with.html", SuccessorForm, act, dict, **about)
