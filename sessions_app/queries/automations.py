from typing import Literal, NamedTuple
from uuid import UUID

from django.db.models import OuterRef, Q, QuerySet, Subquery, Window
from django.db.models.functions import RowNumber
from typing_extensions import TypedDict

from orca_web.platform.english import _
from sessions_app.models import Automation, AutomationRun, Chat, Message
from sessions_app.queries.obstacles import at_work
from sessions_app.rules.messages import MessageState
from sessions_app.rules.refusals import NotFound
from sessions_app.rules.status import Status, Supervision
from sessions_app.supervision import supervisor

RunState = Literal["working", "needs_you", "stopped", "finished"] | None


class ShownRun(NamedTuple):
    run: AutomationRun
    state: RunState
    cause: str  # why it did not start, or has stopped
    is_going: bool = False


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


def latest_runs(automations: QuerySet[Automation], most: int) -> list[ShownRun]:
    """That many of each, newest first, and any older one that is still going."""
    every = AutomationRun.objects.filter(automation__in=automations)
    still = set(going(Chat.objects.filter(run__in=every)).values_list("id", flat=True))
    place = Window(RowNumber(), partition_by="automation", order_by="-id")
    latest = every.annotate(place=place).filter(place__lte=most).values("id")
    rejected = Message.objects.filter(chat=OuterRef("chat"), state=MessageState.REJECTED)
    runs = (
        every.filter(Q(id__in=latest) | Q(chat__in=still))
        .annotate(rejection=Subquery(rejected.order_by("-number").values("cause")[:1]))
        .select_related("chat__error_item")
    )
    return [
        _shown(run, run.rejection, is_going=run.chat_id in still) for run in runs.order_by("-id")
    ]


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


def serialize_run(run: AutomationRun, state: RunState = "working", cause: str = "") -> RunAnswer:
    return {
        "automation": str(run.automation_id),
        "due_at": run.due_at.isoformat(),
        "at": run.at.isoformat(),
        "stands_for": run.stands_for,
        "by_hand": run.by_hand,
        "outcome": run.outcome,
        "state": state,
        "tidied": run.tidied,
        "cause": cause or None,
        "chat": str(run.chat_id) if run.chat_id else None,
    }


def _shown(run: AutomationRun, rejection: str | None, *, is_going: bool) -> ShownRun:
    if (chat := run.chat) is None:
        return ShownRun(run, None, run.cause)
    if (state := _state_of(chat, is_going=is_going)) != "stopped":
        return ShownRun(run, state, "", is_going)
    return ShownRun(run, state, chat.problem.message if chat.problem else rejection or "", is_going)


def _state_of(chat: Chat, *, is_going: bool) -> RunState:
    if chat.status == Status.ERROR:
        return "stopped"
    asks = chat.supervision in (Supervision.APPROVAL, Supervision.BLOCKED)
    if (asks or chat.status == Status.NEEDS_INPUT) and not chat.archived_at:
        return "needs_you"
    if is_going:
        return "working"
    return "finished" if chat.conversation_has_history or chat.epoch else "stopped"
