"""The form that changes a task's objective, as `/task edit` does."""

from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404

from review_app.controller.transaction import latest_task
from sessions_app.access import Need, requires
from sessions_app.actions.chats import messages
from sessions_app.actions.ledger import Requester
from sessions_app.models import Chat
from sessions_app.web.shell.dialogs import TextForm, Typed, dialog


@requires(Need.OPERATE)
def edit(request: HttpRequest, chat_id: UUID) -> HttpResponse:
    task = latest_task(get_object_or_404(Chat, id=chat_id))

    def act(requester: Requester, typed: Typed) -> None:
        messages.send_message(requester, chat_id, f"/task edit {typed['text']}")

    objective = task.objective if task else ""
    return dialog(request, "reviews/objective.html", TextForm, act, text=objective)
