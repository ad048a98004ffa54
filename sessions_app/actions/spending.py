"""The choices that decide how much agents use while nobody is looking."""

from django.db import transaction
from typing_extensions import TypedDict

from sessions_app.actions.ledger import operation, record
from sessions_app.models import DailyBudget, Operation, UserSettings
from sessions_app.queries.usage import BudgetAnswer, daily_budget
from sessions_app.rules.budgets import checked_budget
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
            DailyBudget(usd=usd, tokens=tokens, timezone=zone).save()
        else:
            DailyBudget.objects.all().delete()
        return record(asked, daily_budget())


@operation
def choose_going_on(asked: Operation, goes_on: bool) -> SettingsAnswer:
    with transaction.atomic():
        chosen = SettingsAnswer(goes_on_after_limits=goes_on)
        UserSettings.objects.update_or_create(user=asked.user, defaults=chosen)
        return record(asked, chosen)
