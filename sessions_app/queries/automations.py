from typing import Literal
from uuid import UUID

from django.db.models import Q, QuerySet
from django.utils.translation import gettext as _
from typing_extensions import TypedDict

from sessions_app.models import Automation, AutomationRun, Chat
from sessions_app.queries.obstacles import at_work
from sessions_app.rules.refusals import NotFound
from sessions_app.rules.status import Status, Supervision
from sessions_app.supervision import supervisor

RunState = Literal["working", "needs_you", "stopped", "finished"] | None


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
    state: RunState  # of its chat, if it has one
    tidied: bool
    cause: str | None
    chat: str | None


def find_automation(automation_id: UUID, *, locked: bool = False) -> Automation:
    every = Automation.objects.select_for_update(no_key=True) if locked else Automation.objects
    if found := every.filter(id=automation_id).first():
        return found
    raise NotFound(_("There is no such automation."))


def is_running(automation: Automation) -> bool:
    return going(Chat.objects.filter(run__automation=automation)).exists()


def going(chats: QuerySet[Chat]) -> QuerySet[Chat]:
    """One that waits for an answer, for its limit to reset or for its check will go on too."""
    chats = chats.filter(archived_at=None)
    waits = Q(error_item__stoppage__goes_on_at__isnull=False) | Q(supervision=Supervision.APPROVAL)
    return chats.filter(waits | Q(id__in=at_work(chats)) | Q(id__in=supervisor().finishing(chats)))


def latest_runs(automation: Automation, most: int) -> list[tuple[AutomationRun, RunState]]:
    runs = list(automation.runs.select_related("chat").order_by("-id")[:most])
    still = going(Chat.objects.filter(id__in=[run.chat_id for run in runs if run.chat_id]))
    ids = set(still.values_list("id", flat=True))
    return [(run, _state_of(run, is_going=run.chat_id in ids)) for run in runs]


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


def serialize_run(run: AutomationRun, state: RunState = "working") -> RunAnswer:
    return {
        "automation": str(run.automation_id),
        "due_at": run.due_at.isoformat(),
        "at": run.at.isoformat(),
        "stands_for": run.stands_for,
        "by_hand": run.by_hand,
        "outcome": run.outcome,
        "state": state,
        "tidied": run.tidied,
        "cause": run.cause or None,
        "chat": str(run.chat_id) if run.chat_id else None,
    }


def _state_of(run: AutomationRun, *, is_going: bool) -> RunState:
    if (chat := run.chat) is None:
        return None
    if chat.status == Status.ERROR:
        return "stopped"
    asks = chat.supervision in (Supervision.APPROVAL, Supervision.BLOCKED)
    if (asks or chat.status == Status.NEEDS_INPUT) and not chat.archived_at:
        return "needs_you"
    if is_going:
        return "working"
    return "finished" if chat.conversation_has_history or chat.epoch else "stopped"
