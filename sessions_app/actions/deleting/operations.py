"""Deleting a chat, and removing a repository or a host from Orca.

Each is one transaction, so there is no half-deleted state for anything else to meet. A provider
whose chat is gone has lost its lease, and its worker ends it. A host job then makes sure of that,
and deletes what the host has on disk.

The locks are those that PostgreSQL's foreign keys wait for, so no row can be added below one.
"""

import time
from pathlib import Path
from uuid import UUID

from django.db import transaction
from django.db.models import Q, QuerySet
from typing_extensions import TypedDict

from orca_web.platform.database import give_back_connection
from orca_web.platform.english import _
from sessions_app import job_kinds
from sessions_app.actions.deleting.erasing import erase
from sessions_app.actions.deleting.leftovers import Leftovers, leftovers_of
from sessions_app.actions.job_queue import add_job
from sessions_app.actions.ledger import operation, record, require_users_chat
from sessions_app.actions.terminals import remove_terminal
from sessions_app.actions.transaction import announce, in_lock_order
from sessions_app.actions.worktrees.repositories import name_apart
from sessions_app.git.repositories import repository_name
from sessions_app.models import (
    Chat,
    Host,
    HostJob,
    Operation,
    Repository,
    Terminal,
    Worker,
    Worktree,
)
from sessions_app.queries import obstacles
from sessions_app.rules.jobs import HostJobState
from sessions_app.rules.refusals import NotFound, Refusal

PATIENCE = 20  # seconds, for the host to clean up


class DeletionAnswer(TypedDict):
    id: str
    host: str
    path: str | None  # of the repository
    cleaned_up: bool  # or else the host has yet to end its agents, and delete Orca's copies


@operation
@transaction.atomic
def delete_chat(asked: Operation, chat_id: UUID) -> DeletionAnswer:
    """With its reviewers' chats."""
    chat = Chat.objects.select_for_update().filter(id=chat_id).first()
    if chat is None:
        raise NotFound(_("There is no such chat."))
    require_users_chat(chat)
    chats = _locked(Chat.objects.filter(Q(id=chat_id) | Q(parent=chat_id)))
    _refuse_for(obstacles.to_deleting_chat(chat))
    repository, leftovers = chat.worktree.repository, leftovers_of(chats)
    for terminal in Terminal.objects.filter(shell_command__chat=chat):
        remove_terminal(terminal)
    announce(chat.worktree_id)
    erase(chat, chats)
    _clean_up_later(repository.host, chat_id, leftovers)
    return _record(asked, chat_id, repository.host, repository.path)


@operation
@transaction.atomic
def remove_repository(asked: Operation, repository_id: UUID) -> DeletionAnswer:
    # The host first, as whoever makes a worktree locks it.
    host = Host.objects.select_for_update(no_key=True).filter(repositories=repository_id).first()
    repository = Repository.objects.select_for_update().filter(id=repository_id).first()
    if host is None or repository is None:
        raise NotFound(_("There is no such repository."))
    chats = _locked(Chat.objects.filter(worktree__repository=repository))
    worktrees = list(Worktree.objects.select_for_update().filter(repository=repository))
    _refuse_for(obstacles.to_removing_repository(repository))
    leftovers = leftovers_of(chats)
    leftovers["sandboxes"] = [each.id.hex for each in worktrees]
    if repository.is_git:
        leftovers["snapshots"] = {repository.path: [each.id.hex for each in worktrees]}
    erase(repository, chats)
    name_apart(repository_name(Path(repository.path)))
    _clean_up_later(host, repository_id, leftovers)
    return _record(asked, repository_id, host, repository.path)


@operation
@transaction.atomic
def remove_host(asked: Operation, host_id: UUID) -> DeletionAnswer:
    """With its repositories. It has no worker, so nothing on it is cleaned up."""
    host = Host.objects.select_for_update().filter(id=host_id).first()
    if host is None:
        raise NotFound(_("There is no such host."))
    chats = _locked(Chat.objects.filter(worktree__repository__host=host))
    _refuse_for(obstacles.to_removing_host(host))
    names = {repository_name(Path(each.path)) for each in host.repositories.all()}
    erase(host, chats)
    for name in names:
        name_apart(name)
    if other := Host.objects.first():  # for the database's own files
        _clean_up_later(other, host_id, leftovers_of(Chat.objects.none()))
    return _record(asked, host_id, host, None)


def once_cleaned_up(deleted: DeletionAnswer) -> DeletionAnswer:
    """Waits only for a host that has a worker. Any other cleans up when it is back."""
    job = HostJob.objects.filter(kind=job_kinds.CLEAN_UP, key=_key(deleted["id"]))
    in_hand = job.open().filter(host__in=Worker.objects.serving().values("host"))
    deadline = time.monotonic() + PATIENCE
    while in_hand.exists() and time.monotonic() < deadline:
        give_back_connection()
        time.sleep(0.02)
    return {**deleted, "cleaned_up": job.filter(state=HostJobState.DONE).exists()}


def _locked(chats: QuerySet[Chat]) -> QuerySet[Chat]:
    for chat_id in in_lock_order(chats):
        Chat.objects.select_for_update().filter(id=chat_id).only("id").first()
    return chats


def _refuse_for(obstacle: str) -> None:
    if obstacle:
        raise Refusal("work_under_way", obstacle)


def _key(deleted_id: object) -> str:
    return f"deleted {deleted_id}"


def _clean_up_later(host: Host, deleted_id: UUID, leftovers: Leftovers) -> None:
    add_job(host=host, kind=job_kinds.CLEAN_UP, key=_key(deleted_id), arguments=leftovers)


def _record(asked: Operation, deleted_id: UUID, host: Host, path: str | None) -> DeletionAnswer:
    answer = DeletionAnswer(id=str(deleted_id), host=host.name, path=path, cleaned_up=False)
    return record(asked, answer)
