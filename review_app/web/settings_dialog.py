"""A repository's own review settings. An empty field stands for the server's."""

from dataclasses import asdict
from typing import Any
from uuid import UUID

from django import forms
from django.conf import settings
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.utils.translation import gettext as _

from orca_web.platform.amounts import in_digits
from orca_web.platform.review_settings import FIELDS, parsed, wanted
from orca_web.platform.translating import translated
from review_app import actions
from sessions_app.access import Need, requires
from sessions_app.actions.ledger import Requester
from sessions_app.actions.worktrees.commands import change_repository
from sessions_app.models import Repository, all_agents
from sessions_app.web.shell.dialogs import Prose, Typed, dialog

REVIEWER = ("agent", "model", "effort")
BUDGETS = ("task_budget_usd", "task_budget_tokens")
FIRST = (*REVIEWER, "review_verification", "execution_approval", *BUDGETS)


class SettingsForm(forms.Form):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.label_suffix = ""
        self.fields["check_command"] = Prose(required=False)
        agents = [(name, agent.label) for name, agent in all_agents().items()]
        usual = settings.ORCA.reviews.reviewer_model or _("the chat's own")
        self.fields["agent"] = _choice(_("Reviewer"), usual, agents)
        self.fields["model"] = forms.CharField(label=_("Its model"), required=False)
        self.fields["effort"] = forms.CharField(label=_("Its effort"), required=False)
        defaults = asdict(settings.ORCA.reviews)
        for name, label in _labels().items():
            self.fields[name] = _field(name, label, defaults[name])

    def clean(self) -> Typed:
        typed = self.cleaned_data
        for name in FIELDS.keys() & typed.keys():
            try:
                if typed[name]:
                    parsed(name, typed[name])
            except ValueError:
                self.add_error(
                    name, _("This must be %(wanted)s.") % {"wanted": translated(wanted(name))}
                )
        if not typed.get("agent") and (typed.get("model") or typed.get("effort")):
            self.add_error("agent", _("Choose the reviewer that this model or effort is for."))
        for name in list(self.errors)[:1]:
            self.fields[name].widget.attrs["autofocus"] = True
        return typed

    @property
    def first(self) -> list[forms.BoundField]:
        return [self[name] for name in FIRST]

    @property
    def folded(self) -> list[forms.BoundField]:
        return [field for field in self if field.name not in ("check_command", *FIRST)]

    @property
    def has_folded_errors(self) -> bool:
        return any(field.errors for field in self.folded)


@requires(Need.OPERATE)
def review_settings(request: HttpRequest, repository_id: UUID) -> HttpResponse:
    repository = get_object_or_404(Repository, id=repository_id)

    def act(requester: Requester, typed: Typed) -> None:
        reviewer = ",".join(typed.pop(name) for name in REVIEWER).rstrip(",")
        check = {"check_command": typed.pop("check_command")}
        with transaction.atomic():
            if repository.is_git and check["check_command"] != repository.check_command:
                change_repository(Requester(requester.user), repository.id, check)
            actions.change_settings(requester, repository.id, typed | {"reviewer_model": reviewer})

    own = actions.read_settings(repository.id)["overrides"]
    shown: dict[str, Any] = dict(
        zip(REVIEWER, own.pop("reviewer_model", "").split(","), strict=False)
    )
    shown = {n: v.strip() for n, v in shown.items()} | {n: str(v).lower() for n, v in own.items()}
    shown |= {name: in_digits(own[name]) for name in BUDGETS if name in own}
    shown["check_command"] = repository.check_command
    return dialog(
        request, "reviews/settings.html", SettingsForm, act, repository=repository, **shown
    )


def _field(name: str, label: str, default: object) -> forms.Field:
    about = FIELDS[name].metadata
    if "range" in about:
        widget = forms.TextInput({"inputmode": "numeric", "placeholder": default})
        return forms.CharField(label=label, required=False, widget=widget)
    if "most" in about:
        usual = in_digits(parsed(name, default)) if default else _("None")
        return forms.CharField(
            label=label, required=False, widget=forms.TextInput({"placeholder": usual})
        )
    words = _words()
    choices = [(value, words[value]) for value in about.get("choices", ("true", "false"))]
    return _choice(label, words[str(default).lower()], choices)


def _choice(label: str, default: str, choices: list[tuple[str, str]]) -> forms.Field:
    usual = ("", _("Default: %(value)s") % {"value": default})
    return forms.ChoiceField(label=label, required=False, choices=[usual, *choices])


def _words() -> dict[str, str]:
    return {
        "true": _("yes"),
        "false": _("no"),
        "manual": _("by you"),
        "after_review": _("once it passes"),
        "log": _("reads the work"),
        "independent": _("reads it and runs it"),
        "current": _("yes"),
        "required_only": _("no"),
    }


def _labels() -> dict[str, str]:
    return {
        "execution_approval": _("A plan is approved"),
        "review_verification": _("How deep it goes"),
        "task_budget_usd": _("Budget of a task, in dollars"),
        "task_budget_tokens": _("Budget of a task, in tokens"),
        "review_deadline_ms": _("Time for a review (ms)"),
        "independent_deadline_ms": _("Time for one that runs commands (ms)"),
        "check_deadline_ms": _("Time for a check (ms)"),
        "check_output_bytes": _("Output of a check (bytes)"),
        "check_memory_bytes": _("Memory for a check (bytes)"),
        "check_disk_bytes": _("Disk for a check (bytes)"),
        "snapshot_max_files": _("Files in a snapshot"),
        "snapshot_max_bytes": _("Size of a snapshot (bytes)"),
        "review_fault_retry_attempts": _("Retries after a fault"),
        "review_fault_retry_delay_ms": _("Wait before a retry (ms)"),
        "resume_after_review_recovery": _("Go on after a retry"),
        "review_read_correction_attempts": _("Chances to correct a failed read"),
        "review_repair_attempts": _("Reminders to decide"),
        "progress_review_mode": _("Review progress"),
        "planning_supervision": _("Review planning"),
        "observe_long_turns": _("Also in mid-turn"),
        "observation_tool_calls": _("After this many tool results"),
        "observation_interval_ms": _("After this long (ms)"),
        "observation_consecutive_errors": _("After this many errors in a row"),
        "max_automatic_rounds_without_report": _("After this many turns with no report"),
        "max_planning_without_progress": _("Planning reviews with no progress"),
        "automatic_continuation": _("Give the agent its next turn"),
        "truncation_recovery": _("Go on after the output limit"),
        "max_recovery_without_progress": _("Such turns with no tool output"),
    }
