"""What a user asks of tasks and their settings, other than by a message."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any
from uuid import UUID

from django.db import transaction
from django.utils.translation import gettext as _
from typing_extensions import TypedDict

from review_app import prompts
from review_app.answers import JobSummary, TaskAnswer, of_job, of_task
from review_app.controller import commands
from review_app.controller.changes import latest_task
from review_app.models import Job, RepositorySettings, Task, settings_of
from review_app.rules import settings
from review_app.rules.commands import Command
from review_app.rules.states import Kind
from sessions_app.actions.answers import MessageAnswer, of_message
from sessions_app.actions.changes import call_supervisor, changing
from sessions_app.actions.chats import require_agent
from sessions_app.actions.journal import redraw
from sessions_app.actions.ledger import operation, record
from sessions_app.actions.messages import enqueue
from sessions_app.actions.repositories import find_repository
from sessions_app.models import Chat, Operation
from sessions_app.rules.refusals import BadInput, NotFound, Refusal


class SettingsAnswer(TypedDict):
    settings: dict[str, Any]
    overrides: dict[str, Any]


def find_task(chat: Chat) -> Task:
    if task := latest_task(chat):
        return task
    raise NotFound(_("This chat has no task."))


@operation
def control_task(
    asked: Operation, chat_id: UUID, command: str, revision: int | None, task_id: UUID | None
) -> TaskAnswer:
    with changing(chat_id) as chat:
        task = find_task(chat)
        if revision not in (None, task.revision) or task_id not in (None, task.id):
            message = _("The task has just changed, so nothing was done. Look, and try again.")
            raise Refusal("task_revision_stale", message)
        commands.carry_out(chat, Command(command))
        call_supervisor(chat)
        return record(asked, of_task(find_task(chat)), chat)


@operation
def control_review(asked: Operation, job_id: UUID, command: str) -> JobSummary:
    """For a /review, which has no task to send commands to."""
    with _changing_job(job_id) as (chat, job):
        task = latest_task(chat, ad_hoc=True)
        if task is None or task.job_id != job.id or Command(command) not in commands.allowed(task):
            raise Refusal("not_allowed", _("That does not apply to this review any more."))
        commands.apply(task, Command(command))
        call_supervisor(chat)
        return record(asked, of_job(task.jobs.get(id=task.job_id)), chat)


@operation
def send_findings(asked: Operation, job_id: UUID) -> MessageAnswer:
    with _changing_job(job_id) as (chat, job):
        if job.kind != Kind.CHANGE or job.is_open or not job.finding:
            raise Refusal("no_findings", _("Only a finished /review has findings to send."))
        if job.details.get("sent"):
            raise Refusal("already_sent", _("These findings were already sent."))
        job.details["sent"] = True
        job.save(update_fields=["details"])
        redraw(chat, id=job.card_id)
        return record(asked, of_message(enqueue(chat, asked, prompts.findings(job), [])), chat)


@contextmanager
def _changing_job(job_id: UUID) -> Iterator[tuple[Chat, Job]]:
    chat_id = Job.objects.filter(id=job_id).values_list("task__chat", flat=True).first()
    if chat_id is None:
        raise NotFound(_("There is no such review."))
    with changing(chat_id) as chat:
        yield chat, Job.objects.get(id=job_id)


def read_settings(repository_id: UUID) -> SettingsAnswer:
    own = RepositorySettings.objects.filter(repository=find_repository(repository_id)).first()
    return {
        "settings": asdict(settings_of(repository_id)),
        "overrides": own.overrides if own else {},
    }


@operation
def change_settings(
    asked: Operation, repository_id: UUID, changes: Mapping[str, object]
) -> SettingsAnswer:
    """None, or empty text, gives a setting back to the server's default."""
    checked = {name: _checked(name, value) for name, value in changes.items()}
    repository = find_repository(repository_id)
    with transaction.atomic():
        own, _new = RepositorySettings.objects.select_for_update().get_or_create(
            repository=repository
        )
        own.overrides = {n: v for n, v in (own.overrides | checked).items() if v is not None}
        own.save()
        return record(asked, read_settings(repository_id))


def _checked(name: str, given: object) -> object:
    if name not in settings.FIELDS:
        words = {"name": name[:64], "names": ", ".join(settings.FIELDS)}
        raise BadInput("unknown_setting", _("There is no “%(name)s”, only: %(names)s.") % words)
    if given is None or not str(given).strip():
        return None
    try:
        value = settings.parsed(name, given)
    except ValueError:
        words = {"name": name, "wanted": settings.wanted(name)}
        raise BadInput("bad_setting", _("%(name)s must be %(wanted)s.") % words) from None
    if name == "reviewer_model":
        require_agent(settings.reviewer_of(value, "", {})[0])
    return value
