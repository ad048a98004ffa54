"""A repository's list of what its sandboxes may reach, and of what they were refused."""

from functools import partial
from uuid import UUID

from django.db import transaction

from orca_web.platform.english import _
from sessions_app import notifications
from sessions_app.models import Operation, Repository
from sessions_app.rules import domains
from sessions_app.rules.refusals import Forbidden, Refusal

MOST_REFUSED = 20


def check_change(asked: Operation, repository: Repository, entries: list[str]) -> None:
    if repository.sandbox_required and not (asked.user and asked.user.is_staff):
        before = domains.read_list(repository.allowed_domains)
        for each in domains.read_list(entries):
            if each.is_private and each not in before:
                message = _("%(name)s is a private address, which only staff can allow here.")
                raise Forbidden(message % {"name": each})


def tell_workers(repository: Repository) -> None:
    """Only makes it quick: each sweep reads the lists of the sandboxes that are running."""
    transaction.on_commit(partial(notifications.wake, repository.host_id))


@transaction.atomic
def allow_for_repository(repository_id: UUID, entry: str) -> None:
    repository = Repository.objects.select_for_update(no_key=True).get(id=repository_id)
    if entry in repository.allowed_domains:
        return
    if len(repository.allowed_domains) >= domains.MOST:
        message = _("This repository already allows %(n)d domains. Remove one in its settings.")
        raise Refusal("too_many_domains", message % {"n": domains.MOST})
    repository.allowed_domains.append(entry)
    repository.save(update_fields=["allowed_domains"])
    tell_workers(repository)


@transaction.atomic
def note_refused(worktree_id: UUID, entry: str) -> None:
    rows = Repository.objects.select_for_update(no_key=True, of=["self"])
    for repository in rows.filter(worktrees=worktree_id):
        earlier = [each for each in repository.refused_domains if each != entry]
        repository.refused_domains = [entry, *earlier][:MOST_REFUSED]
        repository.save(update_fields=["refused_domains"])
