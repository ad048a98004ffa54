"""Setting a repository's commands, by hand or by accepting what its files suggest."""

from collections.abc import Collection, Mapping
from dataclasses import asdict
from typing import Any
from uuid import UUID

from django.db import transaction

from orca_web.platform.english import _
from sessions_app import job_kinds
from sessions_app.actions import services, terminals
from sessions_app.actions.ledger import operation, record
from sessions_app.actions.transaction import announce
from sessions_app.actions.worktrees import domains
from sessions_app.actions.worktrees.repositories import find_repository, set_up_later
from sessions_app.git.names import branch_prefix
from sessions_app.git.suggesting import Suggestion
from sessions_app.models import Chat, Operation, Repository, Worktree
from sessions_app.queries import host_calls, sandbox_policy
from sessions_app.queries.serializers import RepositoryAnswer, serialize_repository
from sessions_app.rules.domains import checked_list, merged
from sessions_app.rules.project_commands import FIELDS, LONGEST_COMMAND, about_setting
from sessions_app.rules.refusals import BadInput, Forbidden, Refusal

# Where the sandbox is required, any other setting, a new one too, is for staff.
WITHIN_THE_SANDBOX = {
    *("setup_command", "setup_by_staff", "check_command", "run_commands", "branch_prefix"),
    "allowed_domains",  # of which `domains.check_change` keeps the private ones for staff
    *("lands_by", "push_after_landing", "remove_after_landing", "suggested", "answered_suggestion"),
}


@operation
def change_repository(
    asked: Operation,
    repository_id: UUID,
    given: Mapping[str, Any],
    *,
    set_up: UUID | None = None,
    domains_shown: Collection[str] | None = None,
) -> RepositoryAnswer:
    """Takes any of `FIELDS`, and `unsandboxed_checks`. None leaves one as it is.

    With `domains_shown`, only what the user changed in that list is changed.
    """
    changes = {name: _checked(name, value) for name, value in given.items() if value is not None}
    repository = find_repository(repository_id)
    if domains_shown is not None:
        both = merged(domains_shown, changes["allowed_domains"], repository.allowed_domains)
        changes["allowed_domains"] = _checked("allowed_domains", both)
    return _save(asked, repository, changes, [set_up])


def read_suggestion(repository: Repository) -> Suggestion:
    if not repository.is_git:
        return Suggestion()
    suggestion = host_calls.suggest_commands.ask(repository.host, repository.path)
    if suggestion.error:
        raise BadInput("bad_project_file", suggestion.error)
    return suggestion


@operation
def accept_suggestion(
    asked: Operation,
    repository_id: UUID,
    digest: str | None,
    unsandboxed_checks: bool = False,
    worktree_id: UUID | None = None,
) -> RepositoryAnswer:
    """The worktree that is named, and idle work that began with no setup, are then set up."""
    repository = find_repository(repository_id)
    suggestion = read_suggestion(repository)
    if digest not in (None, suggestion.digest):
        store_suggestion(repository, suggestion)
        message = _("The suggested commands have just changed. Look at them, and try again.")
        raise Refusal("suggestion_changed", message)
    repository.suggested = asdict(suggestion)
    changes = repository.suggested_changes
    changes |= {"unsandboxed_checks": True} if unsandboxed_checks else {}
    changes |= {"suggested": repository.suggested, "answered_suggestion": suggestion.digest}
    begun = Chat.objects.listed().filter(worktree__repository=repository, archived_at=None)
    # Not under an agent, whose own install it could undo.
    busy = {each.worktree_id for each in begun if each.in_turn}
    bare = set() if repository.setup_command else {each.worktree_id for each in begun} - busy
    return _save(asked, repository, changes, [worktree_id, *bare])


@operation
def dismiss_suggestion(asked: Operation, repository_id: UUID, digest: str) -> RepositoryAnswer:
    return _save(asked, find_repository(repository_id), {"answered_suggestion": digest})


def store_suggestion(repository: Repository, suggestion: Suggestion) -> None:
    Repository.objects.filter(id=repository.id).update(suggested=asdict(suggestion))
    if suggestion.digest != repository.suggestion.digest:
        _announce(repository)


def _checked(name: str, given: Any) -> Any:
    try:
        if name == "branch_prefix":
            return branch_prefix(given)
        if name == "allowed_domains":  # not among `FIELDS`, which the project's file can suggest
            return checked_list(given)
        return FIELDS[name](given) if name in FIELDS else given
    except ValueError as error:
        too_long = isinstance(given, str) and len(given) > LONGEST_COMMAND
        raise BadInput(
            "too_long" if too_long else "bad_setting", about_setting(name, error)
        ) from None


def _save(
    asked: Operation,
    repository: Repository,
    changes: dict[str, Any],
    set_up: Collection[UUID | None] = (),
) -> RepositoryAnswer:
    """The worktrees that `set_up` names are set up, unless they have been before."""
    if "allowed_domains" in changes:
        domains.check_change(asked, repository, changes["allowed_domains"])
    changed = {name for name, value in changes.items() if value != vars(repository)[name]}
    if "sandbox_required" in changed and not asked.user.is_staff:
        raise Forbidden(_("Only staff can choose whether the sandbox is required."))
    sandbox_policy.require_may_change(asked.user, repository, changed - WITHIN_THE_SANDBOX)
    if sandbox_policy.is_held(asked.user, repository):
        # Even an unchanged value could undo what staff have just set.
        changes = {name: changes[name] for name in changes.keys() & WITHIN_THE_SANDBOX}
    # An operator's command does not become staff's by being left in a form that they save.
    if "setup_command" in changes:
        is_new = changes["setup_command"] != repository.setup_command
        by_staff = asked.user.is_staff if is_new else repository.setup_by_staff
        changes = {**changes, "setup_by_staff": by_staff}
    vars(repository).update(changes)
    if changes.get("lands_by") == Repository.LandsBy.PULL_REQUEST and not repository.is_git:
        raise Refusal("not_a_repository", _("A plain folder has no branch for a pull request."))
    if changes.get("check_command") and not repository.is_git:
        message = _("Checks run on a snapshot, and a plain folder has none.")
        raise Refusal("not_a_repository", message)
    if changes.get("check_command") and not repository.can_run_checks:
        message = _(
            "%(why)s Allow unsandboxed checks if this command may run with all your rights."
        )
        raise Refusal("consent_needed", message % {"why": repository.host.sandbox_trouble})
    with transaction.atomic():
        repository.save(update_fields=changes)
        if "allowed_domains" in changes:
            domains.tell_workers(repository)
        if "sandbox_required" in changed:
            _confine_services(repository)
        bare = repository.worktrees.filter(id__in=filter(None, set_up), state=Worktree.State.READY)
        for worktree in bare.exclude(path=repository.path).exclude(jobs__kind=job_kinds.SETUP):
            set_up_later(worktree)
        _announce(repository)
        return record(asked, serialize_repository(repository))


def _confine_services(repository: Repository) -> None:
    """One that runs outside would load what an operator writes."""
    for worktree in repository.worktrees.listed():
        if worktree.is_confined:
            services.confine_soon(worktree)
        terminals.announce_tabs(worktree.id)


def _announce(repository: Repository) -> None:
    for worktree_id in repository.worktrees.listed().values_list("id", flat=True):
        announce(worktree_id)
