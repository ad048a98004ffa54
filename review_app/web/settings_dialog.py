"""A repository's own review settings. An empty field stands for the server's."""

from dataclasses import asdict
from typing import Any
from uuid import UUID

from django import forms
from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.utils.translation import gettext as _

from orca_web.platform.review_settings import FIELDS
from review_app import actions
from sessions_app.access import Need, requires
from sessions_app.actions.ledger import Requester
from sessions_app.models import Repository, all_agents
from sessions_app.web.shell.dialogs import Typed, dialog

REVIEWER = ("agent", "model", "effort")


class SettingsForm(forms.Form):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.label_suffix = ""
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
        if not typed.get("agent") and (typed.get("model") or typed.get("effort")):
            raise forms.ValidationError(_("Choose the reviewer that this model or effort is for."))
        return typed


@requires(Need.OPERATE)
def review_settings(request: HttpRequest, repository_id: UUID) -> HttpResponse:
    repository = get_object_or_404(Repository, id=repository_id)

    def act(requester: Requester, typed: Typed) -> None:
        reviewer = ",".join(typed.pop(name) for name in REVIEWER).rstrip(",")
        actions.change_settings(requester, repository.id, typed | {"reviewer_model": reviewer})

    own = actions.read_settings(repository.id)["overrides"]
    shown: dict[str, Any] = dict(
        zip(REVIEWER, own.pop("reviewer_model", "").split(","), strict=False)
    )
    shown = {n: v.strip() for n, v in shown.items()} | {n: str(v).lower() for n, v in own.items()}
    return dialog(
        request, "reviews/settings.html", SettingsForm, act, repository=repository, **shown
    )


def _field(name: str, label: str, default: object) -> forms.Field:
    about = FIELDS[name].metadata
    if "range" in about:
        bounds = {"min": about["range"][0], "max": about["range"][-1], "placeholder": default}
        return forms.CharField(label=label, required=False, widget=forms.NumberInput(bounds))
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
        "log": _("read the transcript"),
        "independent": _("check a snapshot"),
        "current": _("yes"),
        "required_only": _("no"),
    }


def _labels() -> dict[str, str]:
    return {
        "execution_approval": _("A plan is approved"),
        "review_verification": _("Reviewers of work"),
        "review_deadline_ms": _("Time for a review (ms)"),
        "independent_deadline_ms": _("Time for one that checks a snapshot (ms)"),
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
