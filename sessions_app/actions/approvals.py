"""The approvals that a repository remembers.

An agent is never told of them. It asks as usual, and we look here as we store its request. So a
rule holds for every kind of agent, and a removal takes effect with the very next call.
"""

from contextlib import suppress
from dataclasses import asdict
from functools import partial
from uuid import UUID

from django.contrib.auth.models import User
from django.db import transaction
from typing_extensions import TypedDict

from orca_web.platform.english import _
from sessions_app.actions.chats.journal import save_item
from sessions_app.actions.ledger import operation, record
from sessions_app.actions.transaction import call_worker, changing
from sessions_app.actions.worktrees.repositories import find_repository
from sessions_app.models import Chat, Item, Operation, RememberedApproval, Repository, Request
from sessions_app.queries import sandbox_policy
from sessions_app.rules.approvals import MOST_RULES, Rule, RuleKind
from sessions_app.rules.refusals import BadInput, NotFound, Refusal


class ApprovalAnswer(TypedDict):
    id: str
    kind: str
    subject: str
    creator: str | None
    created_at: str


def approvals_of(repository_id: UUID) -> list[ApprovalAnswer]:
    rows = find_repository(repository_id).approvals.select_related("creator")
    return list(map(_serialize, rows.order_by("created_at")))


@operation
@transaction.atomic
def add_approval(
    asked: Operation, repository_id: UUID, kind: RuleKind, subject: str
) -> ApprovalAnswer:
    rule = Rule(kind, subject.strip().lower() if kind == RuleKind.FETCH else subject.strip())
    return record(asked, _serialize(remember(asked.user, find_repository(repository_id), rule)))


@operation
@transaction.atomic
def remove_approval(asked: Operation, repository_id: UUID, approval_id: UUID) -> ApprovalAnswer:
    rows = find_repository(repository_id).approvals.filter(id=approval_id)
    if not (row := rows.first()):
        raise NotFound(_("This repository remembers no such approval."))
    answer = _serialize(row)
    rows.delete()
    return record(asked, answer)


def remember(user: User, repository: Repository, rule: Rule) -> RememberedApproval:
    """Inside a transaction. Once that commits, the requests that wait for this are allowed too."""
    sandbox_policy.require_may_change(user, repository, [_("its remembered approvals")])
    if rule.fault:
        raise BadInput("bad_rule", rule.fault)
    row, new = repository.approvals.get_or_create(**asdict(rule), defaults={"creator": user})
    if new and repository.approvals.count() > MOST_RULES:
        message = _("A repository remembers up to %(limit)d approvals. Remove some first.")
        raise Refusal("too_many_rules", message % {"limit": MOST_RULES})
    transaction.on_commit(partial(_allow_waiting, repository.id, rule), robust=True)
    return row


def may_use_rules(chat: Chat) -> bool:
    modes = (
        options.get("permission_mode") for options in (chat.saved_options, chat.reported_options)
    )
    return not (chat.is_reviewer or chat.wants_sandbox or chat.lease.sandboxed or "plan" in modes)


def allow_if_remembered(chat: Chat, request: Request) -> bool:
    """Inside a change of the chat."""
    rule = request.item.data.get("rule")
    known = RememberedApproval.objects.filter(repository=chat.worktree.repository_id)
    if not (rule and may_use_rules(chat) and known.filter(**rule).exists()):
        return False
    request.state, request.decision = Request.State.ANSWERED, "allow"
    request.save()
    request.item.state = Item.State.DONE
    request.item.data["by_rule"] = True
    save_item(chat, request.item)
    return True


def _allow_waiting(repository_id: UUID, rule: Rule) -> None:
    waiting = Request.objects.filter(awaited=True, state=Request.State.OPEN).select_related("item")
    for found in list(waiting.filter(chat__worktree__repository=repository_id)):
        if found.item.data.get("rule") == asdict(rule):
            with suppress(NotFound), changing(found.chat_id) as chat:
                request = waiting.filter(id=found.id).first()
                if request and allow_if_remembered(chat, request):
                    call_worker(chat)


def _serialize(row: RememberedApproval) -> ApprovalAnswer:
    return {
        "id": str(row.id),
        "kind": row.kind,
        "subject": row.subject,
        "creator": row.creator.username if row.creator else None,
        "created_at": row.created_at.isoformat(),
    }
