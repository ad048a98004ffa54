"""Whether a chat has anything left to spend."""

from dataclasses import dataclass
from datetime import datetime

from django.db.models import F, QuerySet, Sum
from django.utils import timezone

from orca_web.platform.amounts import in_digits
from orca_web.platform.english import _
from sessions_app.models import Chat, DailyBudget, Spend
from sessions_app.rules.budgets import Budget
from sessions_app.rules.problems import Code, Problem
from sessions_app.rules.schedules import day_of
from sessions_app.rules.status import UNDER_WAY
from sessions_app.supervision import supervisor


@dataclass(frozen=True)
class Spent:
    problem: Problem
    resets_at: datetime | None = None  # or else a user must allow more


def spent_budget(chat: Chat) -> Spent | None:
    """A reviewer spends from the budgets of the chat that it judges."""
    return spent_today() or _of_its_own(chat.parent or chat)


def has_dollars_alone(chat: Chat) -> bool:
    own = _own_budgets(chat)
    return bool(own) and not any(budget.tokens for budget, *_rest in own)


def total(spends: QuerySet[Spend]) -> tuple[float, int]:
    sums = spends.aggregate(usd=Sum("cost_usd"), n=Sum(F("input_tokens") + F("output_tokens")))
    return sums["usd"] or 0, sums["n"] or 0


def dollars(usd: float) -> str:
    return "<$0.01" if 0 < usd < 0.005 else f"${usd:,.2f}"


def in_words(budget: Budget) -> str:
    usd = budget.usd and f"${in_digits(budget.usd)}"
    tokens = budget.tokens and _("%(n)s tokens") % {"n": f"{budget.tokens:,}"}
    if usd and tokens:
        return _("%(dollars)s or %(n)s tokens") % {"dollars": usd, "n": f"{budget.tokens:,}"}
    return usd or tokens or ""


def spent_today() -> Spent | None:
    if not (daily := DailyBudget.objects.first()):
        return None
    began, ends = day_of(timezone.now(), daily.timezone)
    today = Spend.objects.filter(at__gte=began)
    if spent := Budget(daily.usd, daily.tokens).reached_by(*total(today)):
        words = _("Today's budget of %(amount)s is spent.") % {"amount": in_words(spent)}
        remedy = _("Staff can raise it on the Usage page.")
        return Spent(Problem(Code.BUDGET_SPENT, words, remedy), ends)
    return None


def _of_its_own(chat: Chat) -> Spent | None:
    for budget, since, words in _own_budgets(chat):
        spends = chat.spends.filter(at__gte=max(since, chat.budget_renewed_at or since))
        if spent := budget.reached_by(*total(spends)):
            return Spent(Problem(Code.BUDGET_SPENT, words % {"amount": in_words(spent)}))
    return None


def _own_budgets(chat: Chat) -> list[tuple[Budget, datetime, str]]:
    """Each with the time that it counts from, and what to say when it is spent."""
    of_run = Budget(chat.budget_usd, chat.budget_tokens)
    budgets = [(of_run, chat.created_at, _("This run's budget of %(amount)s is spent."))]
    if chat.supervision in UNDER_WAY and (of_task := supervisor().budget_of(chat)):
        budgets.append((*of_task, _("This task's budget of %(amount)s is spent.")))
    return [each for each in budgets if each[0]]
