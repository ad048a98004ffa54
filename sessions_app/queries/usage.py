"""What has been used, summed by day, repository, agent and user."""

from datetime import timedelta
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

from django.db.models import Case, Count, F, Q, QuerySet, Sum, Value, When
from django.utils import timezone
from typing_extensions import TypedDict

from sessions_app.access import Access
from sessions_app.models import Chat, DailyBudget, Spend, all_agents
from sessions_app.queries import budgets
from sessions_app.rules.schedules import day_of

MOST_DAYS = 366
UNPRICED = Q(cost_usd=None)
SUMS = {
    "turns": Count("id", filter=Q(is_first=True)),
    "read": Sum("input_tokens", default=0),
    "written": Sum("output_tokens", default=0),
    "cost": Sum("cost_usd", default=0),
    "unpriced": Sum(F("input_tokens") + F("output_tokens"), filter=UNPRICED, default=0),
}


class Total(TypedDict):
    name: str
    turns: int
    input_tokens: int
    output_tokens: int
    cost_usd: float  # of the turns whose price is known
    unpriced_tokens: int  # of the others


class UsageAnswer(TypedDict):
    timezone: str
    total: Total
    reviews: Total  # a part of the total
    days: list[Total]
    repos: list[Total]
    agents: list[Total]
    users: list[Total]


class BudgetAnswer(TypedDict):
    usd: float | None
    tokens: int | None
    timezone: str | None
    spent_usd: float
    spent_tokens: int


def usage(access: Access, days: int, zone: str) -> UsageAnswer:
    """Of that many days, of which today is the last."""
    today = timezone.now().astimezone(ZoneInfo(zone))
    moments = [today - timedelta(days=n) for n in range(days)]
    begins = {moment.date().isoformat(): day_of(moment, zone)[0] for moment in moments}
    spends = access.limit(Spend.objects.filter(at__gte=min(begins.values())), "repository")
    # Not left to the database, which may know the zone by other rules, or not at all.
    day = Case(*(When(at__gte=began, then=Value(name)) for name, began in begins.items()))
    of_day = {row["day"]: row for row in spends.values(day=day).annotate(**SUMS)}
    labels = {name: agent.label for name, agent in all_agents().items()}
    agents = _by(spends, "agent")
    for each in agents:
        each["name"] = labels.get(each["name"], each["name"])
    return {
        "timezone": zone,
        "total": total_of(spends, "total"),
        "reviews": total_of(spends.filter(of_review=True), "reviews"),
        "days": [_total(name, of_day.get(name, {})) for name in sorted(begins)],
        "repos": _by(spends, "repository", "repository__name"),
        "agents": agents,
        "users": _by(spends, "user__username"),
    }


def of_chat(chat: Chat) -> Total:
    """Its reviews included."""
    return total_of(chat.spends.all(), str(chat))


def by_chat(chat_ids: list[UUID]) -> dict[UUID | None, Total]:
    rows = Spend.objects.filter(chat__in=chat_ids).values("chat").annotate(**SUMS)
    return {row["chat"]: _total("", row) for row in rows}


def total_of(spends: QuerySet[Spend], name: str) -> Total:
    return _total(name, spends.aggregate(**SUMS))


def daily_budget() -> BudgetAnswer:
    if not (daily := DailyBudget.objects.first()):
        return {"usd": None, "tokens": None, "timezone": None, "spent_usd": 0, "spent_tokens": 0}
    began = day_of(timezone.now(), daily.timezone)[0]
    usd, tokens = budgets.total(Spend.objects.filter(at__gte=began))
    return {
        "usd": daily.usd,
        "tokens": daily.tokens,
        "timezone": daily.timezone,
        "spent_usd": usd,
        "spent_tokens": tokens,
    }


def _by(spends: QuerySet[Spend], *fields: str) -> list[Total]:
    """The last field names each."""
    rows = spends.values(*fields).annotate(**SUMS).order_by("-cost", "-read", fields[-1])
    return [_total(row[fields[-1]], row) for row in rows]


def _total(name: str, sums: Any) -> Total:
    return {
        "name": name,
        "turns": sums.get("turns", 0),
        "input_tokens": sums.get("read", 0),
        "output_tokens": sums.get("written", 0),
        "cost_usd": sums.get("cost", 0),
        "unpriced_tokens": sums.get("unpriced", 0),
    }
