"""The choices that decide how much agents use while nobody is looking."""

from django.db import transaction
from django.utils import timezone
from typing_extensions import TypedDict

from sessions_app.actions.chats.stoppages import move_reset
from sessions_app.actions.ledger import operation, record
from sessions_app.actions.transaction import changing, in_lock_order
from sessions_app.models import Chat, DailyBudget, Operation, Stoppage, UserSettings
from sessions_app.queries.budgets import spent_today
from sessions_app.queries.usage import BudgetAnswer, daily_budget
from sessions_app.rules.budgets import checked_budget
from sessions_app.rules.problems import Code
from sessions_app.rules.schedules import checked_zone


class SettingsAnswer(TypedDict):
    goes_on_after_limits: bool


@operation
def set_daily_budget(
    asked: Operation, usd: float | None, tokens: int | None, zone: str
) -> BudgetAnswer:
    """With neither amount, there is none."""
    budget, zone = checked_budget(usd, tokens), checked_zone(zone)
    with transaction.atomic():
        if budget:
            terms = {"usd": usd, "tokens": tokens, "timezone": zone}
            DailyBudget.objects.update_or_create(id=1, defaults=terms)
        else:
            DailyBudget.objects.all().delete()
        _reconsider_stoppages()
        return record(asked, daily_budget())


def _reconsider_stoppages() -> None:
    """A chat that waits for the next day waits no longer if today's budget now has room."""
    spent = spent_today()
    resets_at = spent.resets_at if spent and spent.resets_at else timezone.now()
    waiting = Stoppage.objects.current().filter(
        item__data__problem__code=Code.BUDGET_SPENT, resets_at__gt=timezone.now()
    )
    for chat_id in in_lock_order(Chat.objects.filter(id__in=waiting.values("item__chat"))):
        with changing(chat_id) as chat:
            if stoppage := waiting.filter(item__chat=chat).first():
                move_reset(chat, stoppage, resets_at)


@operation
def choose_going_on(asked: Operation, goes_on: bool) -> SettingsAnswer:
    with transaction.atomic():
        chosen = SettingsAnswer(goes_on_after_limits=goes_on)
        UserSettings.objects.update_or_create(user=asked.user, defaults=chosen)
        return record(asked, chosen)
