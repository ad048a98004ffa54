"""Making, changing and deleting automations."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from uuid import UUID

from django.db import transaction
from django.utils import timezone
from typing_extensions import TypedDict

from orca_web.platform.english import _
from sessions_app.actions.automations.running import plan
from sessions_app.actions.chats import controls, messages
from sessions_app.actions.deleting.erasing import erase
from sessions_app.actions.ledger import operation, record
from sessions_app.actions.transaction import changing, in_lock_order
from sessions_app.actions.worktrees.repositories import checked_path, find_repository
from sessions_app.models import Automation, Chat, Operation, Repository
from sessions_app.queries import host_calls, sandbox_policy
from sessions_app.queries.automations import AutomationAnswer, find_automation, serialize_automation
from sessions_app.rules.budgets import checked_budget
from sessions_app.rules.refusals import BadInput, NotFound, Refusal
from sessions_app.rules.schedules import checked_schedule, checked_zone
from sessions_app.rules.worktrees import WhenDone

MOST_AUTOMATIONS = 100  # in a repository
OPTIONS = ("model", "effort", "permission_mode")


class DeletedAutomation(TypedDict):
    id: str
    deleted: bool


@operation
def create_automation(
    asked: Operation, repository_id: UUID, fields: Mapping[str, Any]
) -> AutomationAnswer:
    repository = find_repository(repository_id)
    if not repository.is_git:
        message = _("Each run gets a new worktree, and a plain folder can have none.")
        raise BadInput("not_a_repository", message)
    if repository.automations.count() >= MOST_AUTOMATIONS:
        message = _("A repository has up to %(limit)d automations. Delete one first.")
        raise Refusal("too_many_automations", message % {"limit": MOST_AUTOMATIONS})
    _require_base(repository, fields.get("base", ""))
    options = {"permission_mode": sandbox_policy.mode_when_unattended(repository)}
    automation = Automation(repository=repository, options=options, when_done=WhenDone.CHECK)
    with transaction.atomic():
        return _change(asked, automation, {"paused": False, **fields})


@operation
def change_automation(
    asked: Operation, automation_id: UUID, fields: Mapping[str, Any]
) -> AutomationAnswer:
    known = find_automation(automation_id)
    if fields.get("base", known.base) != known.base:
        _require_base(known.repository, fields["base"])
    with transaction.atomic():
        return _change(asked, find_automation(automation_id, locked=True), fields)


@operation
def delete_automation(asked: Operation, automation_id: UUID) -> DeletedAutomation:
    """The work that it has started stays."""
    with transaction.atomic():
        automation = find_automation(automation_id, locked=True)
        plan(automation, paused=True)
        erase(automation, Chat.objects.none())
        return record(asked, DeletedAutomation(id=str(automation_id), deleted=True))


def _require_base(repository: Repository, base: str) -> None:
    """By planning a worktree as a run would, which changes nothing."""
    if base := checked_path(base).strip():
        host_calls.plan_worktree.ask(repository.host, repository.path, "run", base, [], [], True)


def _change(
    asked: Operation, automation: Automation, fields: Mapping[str, Any]
) -> AutomationAnswer:
    fields, timing, budget = dict(fields), _timing(automation), automation.budget
    paused = fields.pop("paused", not automation.next_run_at)
    if fields or not paused:  # anyone may pause it, but whoever makes it run answers for it
        automation.owner = asked.user
        _take(automation, fields)
        mode = automation.options["permission_mode"]
        sandbox_policy.require_mode(asked.user, automation.repository, mode)
    if timing == (automation.schedule, automation.timezone, paused):
        automation.save()  # a run that is due stays so
    else:
        plan(automation, paused=paused)
    if automation.budget != budget:
        _pass_on_budget(automation)
    return record(asked, serialize_automation(automation))


def _pass_on_budget(automation: Automation) -> None:
    for chat_id in in_lock_order(Chat.objects.filter(run__automation=automation, archived_at=None)):
        with suppress(NotFound), changing(chat_id) as chat:
            chat.budget_usd, chat.budget_tokens = automation.budget_usd, automation.budget_tokens


def _timing(automation: Automation) -> tuple[str, str, bool]:
    return automation.schedule, automation.timezone, not automation.next_run_at


def _take(automation: Automation, fields: dict[str, Any]) -> None:
    options = dict(automation.options)
    if fields.get("agent", automation.agent) != automation.agent:  # its models are others
        options = {"permission_mode": options["permission_mode"]}
    options |= {name: fields.pop(name) for name in OPTIONS if name in fields}
    mode = options["permission_mode"] or sandbox_policy.mode_when_unattended(automation.repository)
    options = {name: value for name, value in options.items() if value}
    automation.options = controls.checked_options(options | {"permission_mode": mode})
    for name, value in fields.items():
        setattr(automation, name, value)
    controls.require_agent(automation.agent)
    checked_budget(automation.budget_usd, automation.budget_tokens)
    automation.text = messages.checked_text(automation.text).strip()
    automation.base = checked_path(automation.base).strip()
    automation.schedule = checked_schedule(automation.schedule, timezone.now())
    automation.timezone = checked_zone(automation.timezone)
