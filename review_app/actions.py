"""What a user asks of tasks and their settings, other than by a message."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any
from uuid import UUID

from django.db import transaction
from typing_extensions import TypedDict

from orca_web.platform import review_settings
from orca_web.platform.english import _
from review_app import prompts
from review_app.controller import change_review, commands
from review_app.controller.checks import add_users_check
from review_app.controller.landings import owning_chat
from review_app.controller.transaction import latest_task
from review_app.models import Check, FollowUp, RepositorySettings, Review, Task, settings_of
from review_app.rules.commands import Command
from review_app.rules.states import UNDER_WAY, CheckState, Purpose, ReviewKind
from review_app.serializers import ReviewSummary, TaskAnswer, serialize_review, serialize_task
from sessions_app.actions.chats.controls import require_agent
from sessions_app.actions.chats.journal import redraw
from sessions_app.actions.chats.messages import enqueue
from sessions_app.actions.ledger import operation, record
from sessions_app.actions.transaction import call_supervisor, changing, in_lock_order
from sessions_app.actions.worktrees.repositories import find_repository, find_worktree
from sessions_app.models import Chat, Operation, Worktree
from sessions_app.queries import sandbox_policy
from sessions_app.queries.hosts import require_worker
from sessions_app.queries.problems import usable
from sessions_app.queries.serializers import (
    JobAnswer,
    MessageAnswer,
    serialize_job,
    serialize_message,
)
from sessions_app.rules.refusals import BadInput, NotFound, Refusal

# A reviewer runs outside the sandbox, and the rest share out the host's memory and disk.
OF_THE_HOST = {
    *("reviewer_model", "check_memory_bytes", "check_disk_bytes"),
    *("snapshot_max_files", "snapshot_max_bytes"),
}


class SettingsAnswer(TypedDict):
    settings: dict[str, Any]
    overrides: dict[str, Any]


class CheckAsked(JobAnswer):
    number: int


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
        has_moved = revision not in (None, task.revision) or task_id not in (None, task.id)
        if has_moved and command != Command.PAUSE:  # which is wanted all the more
            message = _("The task has just changed, so nothing was done. Look, and try again.")
            raise Refusal("task_revision_stale", message)
        commands.carry_out(chat, Command(command))
        call_supervisor(chat)
        return record(asked, serialize_task(find_task(chat)), chat)


@operation
def control_review(asked: Operation, review_id: UUID, command: str) -> ReviewSummary:
    """For a /review, which has no task to send commands to."""
    with _changing_review(review_id) as (chat, review):
        call_supervisor(chat)
        return record(
            asked, serialize_review(change_review.carry_out(review, Command(command))), chat
        )


@operation
def send_findings(asked: Operation, review_id: UUID) -> MessageAnswer:
    with _changing_review(review_id) as (chat, review):
        if review.kind != ReviewKind.CHANGE or review.is_open or not review.finding:
            raise Refusal("no_findings", _("Only a finished /review has findings to send."))
        if review.details.get("sent"):
            raise Refusal("already_sent", _("These findings were already sent."))
        review.details["sent"] = True
        review.save(update_fields=["details"])
        redraw(chat, id=review.card_id)
        return record(
            asked, serialize_message(enqueue(chat, asked, prompts.findings(review), [])), chat
        )


@contextmanager
def _changing_review(review_id: UUID) -> Iterator[tuple[Chat, Review]]:
    chat_id = Review.objects.filter(id=review_id).values_list("chat", flat=True).first()
    if chat_id is None:
        raise NotFound(_("There is no such review."))
    with changing(chat_id) as chat:
        yield chat, chat.reviews.get(id=review_id)


@operation
def run_check(asked: Operation, worktree_id: UUID, again: bool = False) -> CheckAsked:
    """The repository's check, on the worktree's files as they are when it begins."""
    worktree = usable(find_worktree(worktree_id))
    repository = worktree.repository
    if not repository.check_command:
        raise Refusal("no_check_command", _("This repository has no check command."))
    if not repository.can_run_checks:
        raise Refusal("consent_needed", repository.host.sandbox_trouble)
    require_worker(repository.host)
    with transaction.atomic():
        check, job = add_users_check(worktree, again=again)
        return record(asked, CheckAsked(**serialize_job(job), number=check.number))


def latest_check(worktree: Worktree) -> Check | None:
    """Whether a user or a review ran it."""
    runs = worktree.checks.filter(purpose=Purpose.CHECK).exclude(state=CheckState.CANCELLED)
    return runs.order_by("id").last()


def failure_to_send(worktree: Worktree) -> Check | None:
    """A review's checks reach the agent with its findings."""
    check = latest_check(worktree)
    return check if check and check.failed and not (check.review_id or check.is_outdated) else None


@operation
def send_failure(asked: Operation, worktree_id: UUID) -> MessageAnswer:
    worktree = usable(find_worktree(worktree_id))
    if not (check := failure_to_send(worktree)):
        raise Refusal("no_failure", _("The check has not failed on the files as they are now."))
    if not (owner := owning_chat(worktree, to_prompt=True)):
        raise Refusal("no_chat", _("This worktree has no chat that Orca can send it to."))
    with changing(owner.id) as chat:
        message = enqueue(chat, asked, prompts.failure(check), [])
        # So that the check runs again, even if the agent changes only ignored files.
        FollowUp.objects.filter(chat__worktree=worktree).update(settled="")
        return record(asked, serialize_message(message), chat)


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
        reaching = [
            n for n in checked.keys() & OF_THE_HOST if _differ(checked[n], own.overrides.get(n))
        ]
        sandbox_policy.require_may_change(asked.user, repository, reaching)
        own.overrides = {n: v for n, v in (own.overrides | checked).items() if v is not None}
        own.save()
        waiting = Chat.objects.filter(worktree__repository=repository, tasks__phase__in=UNDER_WAY)
        for chat_id in in_lock_order(waiting):  # one may now be free to go on
            with changing(chat_id) as chat:
                call_supervisor(chat)
        return record(asked, read_settings(repository_id))


def _differ(one: object, other: object) -> bool:
    """The form gives a reviewer back without the spaces that it was typed with."""
    return str(one).replace(" ", "") != str(other).replace(" ", "")


def _checked(name: str, given: object) -> object:
    if name not in review_settings.FIELDS:
        words = {"name": name[:64], "names": ", ".join(review_settings.FIELDS)}
        raise BadInput("unknown_setting", _("There is no “%(name)s”, only: %(names)s.") % words)
    if given is None or not str(given).strip():
        return None
    try:
        value = review_settings.parsed(name, given)
    except ValueError:
        words = {"name": name, "allowed": review_settings.wanted(name)}
        raise BadInput("bad_setting", _("%(name)s must be %(allowed)s.") % words) from None
    if name == "reviewer_model":
        require_agent(review_settings.reviewer_of(value, "", {})[0])
    return value
