"""Answering an agent's approvals, questions and plans."""

from collections.abc import Mapping
from uuid import UUID

from django.utils import timezone
from django.utils.translation import gettext as _

from sessions_app.actions.answers import RequestAnswer, of_request
from sessions_app.actions.changes import call_worker, changing
from sessions_app.actions.journal import save_item
from sessions_app.actions.ledger import operation, record
from sessions_app.models import Item, Operation, Request
from sessions_app.providers.events import Decision
from sessions_app.rules.refusals import BadInput, NotFound, Refusal
from sessions_app.rules.text import storable


@operation
def answer_request(
    asked: Operation,
    request_id: UUID,
    decision: Decision,
    answers: Mapping[str, list[str]] | None = None,
    note: str = "",
) -> RequestAnswer:
    chat_id = Request.objects.filter(id=request_id).values_list("chat", flat=True).first()
    if chat_id is None:
        raise NotFound(_("There is no such request."))
    with changing(chat_id) as chat:
        request = chat.requests.select_related("item").get(id=request_id)
        if request.state == Request.State.ANSWERED:
            raise Refusal("already_answered", _("This was already answered."))
        # Releasing a lease interrupts its requests, so an open one is under the current fence.
        if request.state == Request.State.INTERRUPTED:
            message = _("The agent is no longer waiting for this answer.")
            raise Refusal("request_stale", message, owner_verdict=chat.lease.verdict)
        if decision != "deny":
            request.answers = _checked_answers(request, storable(dict(answers or {})))
        request.state, request.decision = Request.State.ANSWERED, decision
        request.note, request.answered_by = storable(note.strip()), asked.user
        request.save()
        request.item.state = Item.State.DONE
        save_item(chat, request.item)
        chat.last_activity_at = timezone.now()
        call_worker(chat)
        return record(asked, of_request(request), chat)


def _checked_answers(request: Request, answers: Mapping[str, list[str]]) -> dict[str, list[str]]:
    checked = {}
    for question in request.item.data.get("questions", []):
        text = question["text"]
        checked[text] = [answer.strip() for answer in answers.get(text, []) if answer.strip()]
        if not checked[text]:
            raise BadInput(
                "answer_missing", _("“%(question)s” has no answer.") % {"question": text}
            )
    return checked
