"""The Usage page, and the dialog of the daily budget."""

from datetime import date
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_safe

from sessions_app.access import Need, access_of, requires
from sessions_app.actions import spending
from sessions_app.actions.ledger import Requester
from sessions_app.queries import budgets, usage
from sessions_app.queries.usage import Total
from sessions_app.rules.budgets import Budget
from sessions_app.rules.schedules import zone_names
from sessions_app.web.away.budget_fields import BudgetFields
from sessions_app.web.away.zones import zone_of
from sessions_app.web.shell.dialogs import Typed, dialog
from sessions_app.web.shell.pages import in_shell

PERIODS = (7, 30, 90)


class DailyBudgetForm(BudgetFields):
    timezone = forms.CharField(required=False)


@require_safe
@requires(Need.NO_ROLE)
def page(request: HttpRequest) -> HttpResponse:
    access = access_of(request)
    days = next((n for n in PERIODS if str(n) == request.GET.get("days")), 30)
    used = usage.usage(access, days, zone_of(request))
    # Cost would leave out most of the picture if most of the work has no price.
    is_priced = used["total"]["unpriced_tokens"] * 2 < _tokens(used["total"])
    by = request.GET.get("by") or ("cost" if is_priced else "tokens")
    tables = {_("Repository"): used["repos"], _("Agent"): used["agents"], _("User"): used["users"]}
    dated = [row | {"date": date.fromisoformat(row["name"])} for row in _scaled(used["days"], by)]
    context = {
        "title": _("Usage"),
        "used": used,
        "days": days,
        "periods": PERIODS,
        "by": "cost" if by == "cost" else "tokens",
        "columns": dated,
        "peak": max(dated, key=lambda row: row["share"]),
        "tables": {name: _scaled(rows, by) for name, rows in tables.items()},
    }
    if access.staff:
        daily = usage.daily_budget()
        budget = Budget(daily["usd"], daily["tokens"])
        is_spent = budget.reached_by(daily["spent_usd"], daily["spent_tokens"])
        context["daily"] = {**daily, "words": budgets.in_words(budget), "is_spent": is_spent}
    return in_shell(request, "usage/usage.html", context)


@requires(Need.STAFF)
def daily_budget(request: HttpRequest) -> HttpResponse:
    def act(requester: Requester, typed: Typed) -> str:
        amounts = (typed["budget_usd"], typed["budget_tokens"])
        spending.set_daily_budget(requester, *amounts, typed["timezone"] or "UTC")
        return reverse("usage")

    now = usage.daily_budget()
    shown = {"budget_usd": now["usd"], "budget_tokens": now["tokens"], "zones": zone_names()}
    zone = now["timezone"] or zone_of(request)
    return dialog(request, "usage/budget.html", DailyBudgetForm, act, dict, timezone=zone, **shown)


def _scaled(rows: list[Total], by: str) -> list[dict[str, Any]]:
    """Each with its length beside the longest, in hundredths."""
    sizes = [row["cost_usd"] if by == "cost" else _tokens(row) for row in rows]
    most = max(sizes, default=0) or 1
    return [
        {**row, "tokens": _tokens(row), "share": size / most * 100}
        for row, size in zip(rows, sizes, strict=True)
    ]


def _tokens(total: Total) -> int:
    return total["input_tokens"] + total["output_tokens"]
