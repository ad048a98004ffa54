"""Adding repositories and making worktrees."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from orca_web.queries import Compiled
from orca_web.waiting import pause
from sessions_app import bells
from sessions_app.actions.answers import (
    RepositoryAnswer,
    WorktreeAnswer,
    of_repository,
    of_worktree,
)
from sessions_app.actions.hosts import ask_host, find_host
from sessions_app.actions.ledger import operation, record
from sessions_app.git.repositories import repository_name
from sessions_app.models import Chat, Host, Operation, Repository, Worktree
from sessions_app.rules.jobs import JobKind
from sessions_app.rules.names import distinct_name
from sessions_app.rules.refusals import BadInput, NotFound, Refusal, Unavailable
from sessions_app.rules.text import storable

BUILD_PATIENCE = 60  # seconds
LONGEST_PATH = 4096
LONGEST_COMMAND = 20_000


@operation
def add_repository(asked: Operation, path: str, host_name: str | None = None) -> RepositoryAnswer:
    """Adding one that we already have looks for its worktrees again."""
    host = find_host(host_name)
    found = ask_host(host, "inspect_repository", checked_path(path))
    with transaction.atomic():
        return record(asked, of_repository(store_repository(host, found)))


def store_repository(host: Host, found: Mapping[str, Any]) -> Repository:
    repository, _new = Repository.objects.update_or_create(
        host=host, path=found["path"], defaults={"name": found["name"], "kind": found["kind"]}
    )
    _name_apart(found["name"])
    repository.refresh_from_db(fields=["name"])
    present = [worktree for worktree in found["worktrees"] if not worktree["missing"]]
    for worktree in present:
        repository.worktrees.exclude(state=Worktree.State.FAILED).update_or_create(
            repository=repository, path=worktree["path"], defaults={"branch": worktree["branch"]}
        )
    paths = [worktree["path"] for worktree in present]
    back = repository.worktrees.filter(path__in=paths, state=Worktree.State.REMOVED)
    back.update(state=Worktree.State.READY, saved={})
    transaction.on_commit(bells.feed_changed)
    return repository


def _name_apart(name: str) -> None:
    every = Repository.objects.select_related("host").order_by("id")
    places = {r: (r.host.name, r.path) for r in every if repository_name(Path(r.path)) == name}
    for repository, place in places.items():
        if (distinct := distinct_name(name, place, places.values())) != repository.name:
            Repository.objects.filter(id=repository.id).update(name=distinct)


@operation
def change_repository(
    asked: Operation,
    repository_id: UUID,
    setup_command: str | None = None,
    check_command: str | None = None,
    unsandboxed_checks: bool | None = None,
) -> RepositoryAnswer:
    repository = find_repository(repository_id)
    commands = {"setup_command": setup_command, "check_command": check_command}
    changes: dict[str, object] = {n: _command(c) for n, c in commands.items() if c is not None}
    if unsandboxed_checks is not None:
        changes["unsandboxed_checks"] = unsandboxed_checks
    vars(repository).update(changes)
    if changes.get("check_command") and not repository.is_git:
        raise Refusal(
            "not_a_repository", _("Checks run on a snapshot, and a plain folder has none.")
        )
    if changes.get("check_command") and not repository.can_run_checks:
        message = _(
            "%(why)s Allow unsandboxed checks if this command may run with all your rights."
        )
        raise Refusal("consent_needed", message % {"why": repository.host.sandbox_trouble})
    with transaction.atomic():
        repository.save(update_fields=changes)
        return record(asked, of_repository(repository))


def _command(typed: str) -> str:
    if len(typed) > LONGEST_COMMAND:
        message = _("A command holds up to %(limit)s characters.")
        raise BadInput("too_long", message % {"limit": f"{LONGEST_COMMAND:,}"})
    return storable(typed).replace("\r\n", "\n").strip()


def find_repository(repository_id: UUID) -> Repository:
    if repository := Repository.objects.select_related("host").filter(id=repository_id).first():
        return repository
    raise NotFound(_("There is no such repository."))


def find_worktree(worktree_id: UUID) -> Worktree:
    if found := _with_repository.first(worktree_id):
        return found
    raise NotFound(_("There is no such worktree."))


@Compiled
def _with_repository(worktree_id: UUID) -> QuerySet[Worktree]:
    return Worktree.objects.select_related("repository__host").filter(id=worktree_id)


@operation
def create_worktree(
    asked: Operation, repository_id: UUID, name: str, base: str = ""
) -> WorktreeAnswer:
    with new_worktree(find_repository(repository_id), name, base) as worktree:
        return record(asked, of_worktree(worktree))


@contextmanager
def new_worktree(repository: Repository, name: str, base: str) -> Iterator[Worktree]:
    """Choose a branch and a folder, and leave the checkout, which may be slow, to a worker."""
    if not name.strip():
        raise BadInput("name_empty", _("The worktree needs a name."))
    wish = (repository.path, checked_path(name), checked_path(base))
    on_host = Worktree.objects.filter(repository__host=repository.host)
    on_host = on_host.exclude(state=Worktree.State.FAILED)
    while True:
        known = list(on_host.all())
        unbuilt = [w for w in known if w.state == Worktree.State.CREATING]
        branches = [w.branch for w in unbuilt if w.repository_id == repository.id]
        plan = ask_host(repository.host, "plan_worktree", *wish, [w.path for w in known], branches)
        with transaction.atomic():
            # Repositories of one name share a folder, so plans take turns across the host.
            Host.objects.select_for_update(no_key=True).get(id=repository.host_id)
            rivals = Q(path=plan["path"]) | Q(repository=repository, branch=plan["branch"])
            if set(on_host.filter(rivals)) - set(known):
                continue  # another request took the folder or the branch while we were planning
            worktree = repository.worktrees.create(state=Worktree.State.CREATING, **plan)
            transaction.on_commit(partial(bells.wake, repository.host_id))
            transaction.on_commit(bells.feed_changed)
            yield worktree
            set_up_later(worktree)
            return


def set_up_later(worktree: Worktree) -> None:
    if command := worktree.repository.setup_command:
        worktree.jobs.create(kind=JobKind.SETUP, arguments={"command": command})


def wait_until_built(worktree_id: UUID) -> None:
    deadline = time.monotonic() + BUILD_PATIENCE
    while (worktree := Worktree.objects.get(id=worktree_id)).state == Worktree.State.CREATING:
        if time.monotonic() > deadline:
            message = _("The worktree is still being created. Repeat the request to go on waiting.")
            raise Unavailable("worktree_preparing", message)
        pause(0.02)
    if worktree.state == Worktree.State.FAILED:
        raise Refusal("worktree_failed", worktree.error)


def claim_unbuilt(worker_id: UUID, host_id: UUID, *, new: bool = True) -> list[Worktree]:
    """The worktrees that this worker is to build, those it has claimed before included."""
    unbuilt = Worktree.objects.filter(repository__host=host_id, state=Worktree.State.CREATING)
    if not unbuilt.exists():
        return []
    if new:
        Worktree.objects.filter(id__in=unbuilt, builder=None).update(builder=worker_id)
    return list(unbuilt.filter(builder=worker_id).select_related("repository"))


@transaction.atomic
def finish_building(worktree_id: UUID, error: str) -> None:
    state = Worktree.State.FAILED if error else Worktree.State.READY
    Worktree.objects.filter(id=worktree_id).update(state=state, error=error, builder=None)
    announce(worktree_id)


def announce(worktree_id: UUID) -> None:
    """Have every page that shows the worktree look again."""
    transaction.on_commit(bells.feed_changed)
    watched = Chat.objects.filter(worktree=worktree_id, viewings__expires_at__gt=timezone.now())
    for chat_id in set(watched.values_list("id", flat=True)):
        transaction.on_commit(partial(bells.chat_changed, chat_id))


def checked_path(typed: str) -> str:
    if len(typed) > LONGEST_PATH:
        message = _("A path or a name holds up to %(limit)d characters.")
        raise BadInput("too_long", message % {"limit": LONGEST_PATH})
    return storable(typed)
