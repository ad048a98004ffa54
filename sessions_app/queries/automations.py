from uuid import UUID

from django.db.models import Q
from django.utils.translation import gettext as _
from typing_extensions import TypedDict

from sessions_app.models import Automation, AutomationRun, Chat
from sessions_app.queries.obstacles import at_work
from sessions_app.rules.refusals import NotFound
from sessions_app.rules.status import Supervision


class AutomationAnswer(TypedDict):
    id: str
    repo: str
    owner: str
    text: str
    agent: str
    options: dict[str, str]
    base: str
    when_done: str
    approves_plans: bool
    budget_usd: float | None
    budget_tokens: int | None
    schedule: str
    timezone: str
    paused: bool
    next_run_at: str | None


class RunAnswer(TypedDict):
    automation: str
    due_at: str
    at: str
    stands_for: int
    by_hand: bool
    outcome: str
    cause: str | None
    chat: str | None


def find_automation(automation_id: UUID, *, locked: bool = False) -> Automation:
    every = Automation.objects.select_for_update(no_key=True) if locked else Automation.objects
    if found := every.filter(id=automation_id).first():
        return found
    raise NotFound(_("There is no such automation."))


def is_running(automation: Automation) -> bool:
    """One that waits for an answer, or for its limit to reset, will go on too."""
    chats = Chat.objects.filter(run__automation=automation, archived_at=None)
    will_go_on = Q(error_item__stoppage__goes_on_at__isnull=False)
    waiting = chats.filter(will_go_on | Q(supervision=Supervision.APPROVAL))
    return at_work(chats).exists() or waiting.exists()


def serialize_automation(automation: Automation) -> AutomationAnswer:
    next_run_at = automation.next_run_at
    return {
        "id": str(automation.id),
        "repo": str(automation.repository_id),
        "owner": automation.owner.username,
        "text": automation.text,
        "agent": automation.agent,
        "options": automation.options,
        "base": automation.base,
        "when_done": automation.when_done,
        "approves_plans": automation.approves_plans,
        "budget_usd": automation.budget_usd,
        "budget_tokens": automation.budget_tokens,
        "schedule": automation.schedule,
        "timezone": automation.timezone,
        "paused": next_run_at is None,
        "next_run_at": next_run_at.isoformat() if next_run_at else None,
    }


def serialize_run(run: AutomationRun) -> RunAnswer:
    return {
        "automation": str(run.automation_id),
        "due_at": run.due_at.isoformat(),
        "at": run.at.isoformat(),
        "stands_for": run.stands_for,
        "by_hand": run.by_hand,
        "outcome": run.outcome,
        "cause": run.cause or None,
        "chat": str(run.chat_id) if run.chat_id else None,
    }
