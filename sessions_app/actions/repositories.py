"""Adding repositories and making worktrees."""

import time
from functools import partial
from uuid import UUID

from django.db import IntegrityError, transaction
from django.utils.translation import gettext as _

from sessions_app import bells
from sessions_app.actions.answers import (
    RepositoryAnswer,
    WorktreeAnswer,
    of_repository,
    of_worktree,
)
from sessions_app.actions.hosts import ask_host, find_host
from sessions_app.actions.ledger import operation, record
from sessions_app.models import Chat, Operation, Repository, Worktree
from sessions_app.rules.refusals import BadInput, NotFound, Refusal, Unavailable
from sessions_app.rules.text import storable

BUILD_PATIENCE = 60  # seconds


@operation
def add_repository(asked: Operation, path: str, host_name: str | None = None) -> RepositoryAnswer:
    """Adding one that we already have looks for its worktrees again."""
    host = find_host(host_name)
    found = ask_host(host, "inspect_repository", storable(path))
    with transaction.atomic():
        repository, _new = Repository.objects.update_or_create(
            host=host, path=found["path"], defaults={"name": found["name"], "kind": found["kind"]}
        )
        for worktree in found["worktrees"]:
            if not worktree["missing"]:
                repository.worktrees.exclude(state=Worktree.State.FAILED).update_or_create(
                    repository=repository,
                    path=worktree["path"],
                    defaults={"branch": worktree["branch"]},
                )
        transaction.on_commit(bells.feed_changed)
        return record(asked, of_repository(repository))


@operation
def create_worktree(
    asked: Operation, repository_id: UUID, name: str, base: str = ""
) -> WorktreeAnswer:
    """Choose a branch and a folder, and leave the checkout, which may be slow, to a worker."""
    repository = Repository.objects.filter(id=repository_id).first()
    if repository is None:
        raise NotFound(_("There is no such repository."))
    if not name.strip():
        raise BadInput("name_empty", _("The worktree needs a name."))
    while True:
        ours = Worktree.objects.filter(repository__host=repository.host)
        paths = list(ours.exclude(state=Worktree.State.FAILED).values_list("path", flat=True))
        unbuilt = repository.worktrees.filter(state=Worktree.State.CREATING)
        branches = list(unbuilt.values_list("branch", flat=True))
        wish = storable([repository.path, name, base])
        plan = ask_host(repository.host, "plan_worktree", *wish, paths, branches)
        try:
            with transaction.atomic():
                worktree = repository.worktrees.create(state=Worktree.State.CREATING, **plan)
                transaction.on_commit(partial(bells.wake, repository.host_id))
                transaction.on_commit(bells.feed_changed)
                return record(asked, of_worktree(worktree))
        except IntegrityError:
            if Operation.objects.filter(user=asked.user, op_id=asked.op_id).exists():
                raise
            # Another request took that folder while we were planning.


def wait_until_built(worktree_id: UUID) -> None:
    deadline = time.monotonic() + BUILD_PATIENCE
    while (worktree := Worktree.objects.get(id=worktree_id)).state == Worktree.State.CREATING:
        if time.monotonic() > deadline:
            message = _("The worktree is still being created. Repeat the request to go on waiting.")
            raise Unavailable("worktree_preparing", message)
        time.sleep(0.02)
    if worktree.state == Worktree.State.FAILED:
        raise Refusal("worktree_failed", worktree.error)


def claim_unbuilt(worker_id: UUID, host_id: UUID) -> list[Worktree]:
    """The worktrees that this worker is to build, those it has claimed before included."""
    unbuilt = Worktree.objects.filter(repository__host=host_id, state=Worktree.State.CREATING)
    if not unbuilt.exists():
        return []
    Worktree.objects.filter(id__in=unbuilt, builder=None).update(builder=worker_id)
    return list(unbuilt.filter(builder=worker_id).select_related("repository"))


@transaction.atomic
def finish_building(worktree_id: UUID, error: str) -> None:
    state = Worktree.State.FAILED if error else Worktree.State.READY
    Worktree.objects.filter(id=worktree_id).update(state=state, error=error, builder=None)
    transaction.on_commit(bells.feed_changed)
    for chat_id in Chat.objects.filter(worktree=worktree_id).values_list("id", flat=True):
        transaction.on_commit(partial(bells.chat_changed, chat_id))
