"""Answering an agent's approvals, questions and plans."""

from collections.abc import Mapping
from typing import Literal
from uuid import UUID

from django.contrib.auth.models import User
from django.utils import timezone

from orca_web.platform.english import _
from orca_web.platform.text import HIDDEN, storable
from sessions_app.actions.approvals import remember
from sessions_app.actions.chats.journal import save_item
from sessions_app.actions.ledger import Requester, operation, record
from sessions_app.actions.transaction import call_worker, changing
from sessions_app.actions.worktrees.domains import allow_for_repository
from sessions_app.models import Chat, Item, Operation, Request
from sessions_app.providers.events import Decision
from sessions_app.queries import sandbox_policy
from sessions_app.queries.serializers import RequestAnswer, serialize_request
from sessions_app.rules.approvals import Rule, RuleKind
from sessions_app.rules.domains import CARD
from sessions_app.rules.refusals import BadInput, NotFound, Refusal

Answers = Mapping[str, list[str]]
Choice = Literal[Decision, "remember"]  # which allows, and stores the request's rule


def answer(
    requester: Requester, request_id: UUID, decision: Choice, answers: Answers, note: str
) -> RequestAnswer:
    request = _find(request_id)
    given = storable(dict(answers))
    # Set apart here, since even the ledger's hash of a short secret would give it away.
    masked = [each["text"] for each in request.item.data.get("questions", []) if each.get("secret")]
    secrets = {text: typed for text in masked if (typed := _stripped(given.pop(text, [])))}
    given |= {text: [HIDDEN] for text in secrets}
    return answer_request(requester, request_id, decision, given, note, secrets=secrets)


@operation
def answer_request(
    asked: Operation,
    request_id: UUID,
    decision: Choice,
    answers: Answers | None = None,
    note: str = "",
    *,
    secrets: Answers | None = None,
) -> RequestAnswer:
    with changing(_find(request_id).chat_id) as chat:
        request = chat.requests.select_related("item").get(id=request_id)
        if request.state == Request.State.ANSWERED:
            raise Refusal("already_answered", _("This was already answered."))
        if request.kind == CARD and decision == "allow_always":  # however late that is
            allow_for_repository(chat.worktree.repository_id, request.item.data["domain"])
        elif request.state == Request.State.INTERRUPTED:
            # Releasing a lease interrupts its requests, so an open one is under the current fence.
            message = _("The agent is no longer waiting for this answer.")
            raise Refusal("request_stale", message, owner_verdict=chat.lease.verdict)
        sandbox_policy.require_may_answer(asked.user, chat)
        request.note, request.answered_by = storable(note.strip()), asked.user
        if decision != "deny":
            _check_note(request)
            request.answers = _checked_answers(request, answers or {})
            request.secret_answers = secrets or {}
        if decision == "remember":
            _remember(asked.user, chat, request.item)
            decision = "allow"  # the agent is granted nothing, so the rule can be taken back
        if decision == "allow_always" and not request.item.data.get("always"):
            decision = "allow"  # nothing more was shown, so nothing more is granted
        request.state, request.decision = Request.State.ANSWERED, decision
        request.save()
        request.item.state = Item.State.DONE
        save_item(chat, request.item)
        chat.last_activity_at = timezone.now()
        call_worker(chat)
        return record(asked, serialize_request(request), chat)


def _remember(user: User, chat: Chat, item: Item) -> None:
    if not (rule := item.data.get("rule")):
        raise BadInput("not_rememberable", _("This cannot be remembered. Allow it, or deny it."))
    remember(user, chat.worktree.repository, Rule(RuleKind(rule["kind"]), rule["subject"]))
    item.data["remembered"] = True


def _find(request_id: UUID) -> Request:
    request = Request.objects.select_related("item").filter(id=request_id).first()
    if request is None:
        raise NotFound(_("There is no such request."))
    return request


def _check_note(request: Request) -> None:
    if request.note and not request.item.data.get("note_with_allow"):
        message = _("This agent would go on without reading your note. Clear it, or decline.")
        raise BadInput("note_not_taken", message)


def _checked_answers(request: Request, answers: Answers) -> dict[str, list[str]]:
    checked = {}
    for question in request.item.data.get("questions", []):
        text = question["text"]
        checked[text] = _stripped(answers.get(text, []))
        if not checked[text]:
            raise BadInput(
                "answer_missing", _("“%(question)s” has no answer.") % {"question": text}
            )
    return checked


def _stripped(answers: list[str]) -> list[str]:
    return [answer.strip() for answer in answers if answer.strip()]
