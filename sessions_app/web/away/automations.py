"""The Automations page and its dialogs."""

from collections import defaultdict
from itertools import islice
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

from cronsim import CronSim
from django import forms
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext as _
from django.views.decorators.http import require_safe

from sessions_app.access import Need, access_of, requires
from sessions_app.actions.automations import editing
from sessions_app.actions.chats.options import permission_modes
from sessions_app.actions.ledger import Requester
from sessions_app.models import Automation, Repository, Role, all_agents
from sessions_app.queries import budgets, usage
from sessions_app.queries.automations import find_automation, latest_runs, serialize_automation
from sessions_app.rules import schedules
from sessions_app.rules.refusals import BadInput
from sessions_app.web.away.budget_fields import BudgetFields
from sessions_app.web.away.zones import zone_of
from sessions_app.web.shell.composer import lately_used, when_done_labels
from sessions_app.web.shell.dialogs import Prose, Typed, dialog
from sessions_app.web.shell.pages import in_shell

SHOWN_RUNS = 20


class AutomationForm(BudgetFields):
    repo = forms.UUIDField(required=False)
    text = Prose(required=False)
    schedule = forms.CharField(required=False)
    timezone = forms.CharField(required=False)
    agent = forms.CharField()
    model = forms.CharField(required=False)
    permission_mode = forms.CharField(required=False)
    base = forms.CharField(required=False)
    when_done = forms.ChoiceField(choices=when_done_labels)
    approves_plans = forms.BooleanField(required=False)


@require_safe
@requires(Need.NO_ROLE)
def page(request: HttpRequest) -> HttpResponse:
    access, agents = access_of(request), all_agents()
    found = access.limit(Automation.objects.select_related("repository", "owner"), "repository")
    runs = _runs_of(found)
    cards = [
        {
            "it": each,
            "when": CronSim(each.schedule, each.created_at).explain(),
            "agent": agents[each.agent].label if each.agent in agents else each.agent,
            "mode": permission_modes()[each.options["permission_mode"]],
            "ending": when_done_labels()[each.when_done],
            "budget": budgets.in_words(each.budget),
            "runs": runs[each.id],
            "waiting": [
                run for run in runs[each.id] if run["is_going"] and run["state"] != "working"
            ],
            "operated": access.may(Role.OPERATE, each.repository_id),
        }
        for each in found.order_by("created_at")
    ]
    context = {"title": _("Automations"), "cards": cards, "may_add": _choices(request).exists()}
    if "cards" in request.GET:
        return render(request, "automations/cards.html", context)
    return in_shell(request, "automations/automations.html", context)


@requires(Need.OPERATE_SOMEWHERE)
def create(request: HttpRequest) -> HttpResponse:
    def act(requester: Requester, typed: Typed) -> str:
        repository_id = typed.pop("repo")
        access_of(request).require(Role.OPERATE, Repository.objects.filter(id=repository_id), "id")
        editing.create_automation(requester, repository_id, typed)
        return reverse("automations")

    usual = {"schedule": "0 9 * * mon-fri", "timezone": zone_of(request)}
    agents, usual["repo"] = lately_used(request)
    return _form(request, act, repositories=_choices(request), agent=agents[0], **usual)


@requires(Need.OPERATE)
def edit(request: HttpRequest, automation_id: UUID) -> HttpResponse:
    def act(requester: Requester, typed: Typed) -> str:
        del typed["repo"]
        editing.change_automation(requester, automation_id, typed)
        return reverse("automations")

    automation = find_automation(automation_id)
    shown = {**serialize_automation(automation), **automation.options}
    return _form(request, act, automation=automation, **shown)


@requires(Need.OPERATE)
def delete(request: HttpRequest, automation_id: UUID) -> HttpResponse:
    def act(requester: Requester, typed: Typed) -> str:
        editing.delete_automation(requester, automation_id)
        return reverse("automations")

    about = {"automation": find_automation(automation_id), "is_final": True}
    return dialog(request, "automations/delete.html", forms.Form, act, dict, **about)


@require_safe
@requires(Need.NO_ROLE)
def next_times(request: HttpRequest) -> HttpResponse:
    """What the schedule that is being typed comes to."""
    now, context = timezone.now(), dict[str, Any]()
    try:
        schedule = schedules.checked_schedule(request.GET.get("schedule", ""), now)
        zone = schedules.checked_zone(request.GET.get("timezone", ""))
    except BadInput as refusal:
        context["trouble"] = refusal.message
    else:
        times = islice(schedules.times_after(schedule, zone, now), 3)
        context["when"] = CronSim(schedule, now).explain()
        context["times"] = [each.astimezone(ZoneInfo(zone)).replace(tzinfo=None) for each in times]
    return render(request, "automations/next_times.html", context)


def _runs_of(automations: QuerySet[Automation]) -> dict[UUID, list[dict[str, Any]]]:
    latest, runs = latest_runs(automations, SHOWN_RUNS), defaultdict(list)
    used = usage.by_chat([each.run.chat_id for each in latest if each.run.chat_id])
    for each in latest:
        runs[each.run.automation_id].append({**each._asdict(), "used": used.get(each.run.chat_id)})
    return runs


def _form(request: HttpRequest, act: Any, **shown: Any) -> HttpResponse:
    choices = {
        "agents": all_agents().values(),
        "modes": permission_modes(),
        "endings": when_done_labels(),
        "zones": schedules.zone_names(),
    }
    return dialog(request, "automations/form.html", AutomationForm, act, dict, **shown | choices)


def _choices(request: HttpRequest) -> QuerySet[Repository]:
    with_git = Repository.objects.exclude(kind="folder").order_by("created_at")
    return access_of(request).limit(with_git, "id", Role.OPERATE)
