"""Adding repositories and making worktrees."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from uuid import UUID

from django.db import transaction
from django.db.models import Q

from orca_web.platform.english import _
from orca_web.platform.text import storable
from sessions_app import job_kinds, notifications
from sessions_app.actions.job_queue import add_job, wait_for
from sessions_app.actions.ledger import operation, record
from sessions_app.actions.worktrees.inheriting import has_sandboxed_code, starts_sandboxed
from sessions_app.git.repositories import RepositoryInfo, repository_name
from sessions_app.git.worktrees.creating import WorktreePlan
from sessions_app.models import Host, HostJob, Operation, Repository, Worktree
from sessions_app.models.choices import move_rows
from sessions_app.queries import host_calls
from sessions_app.queries.hosts import find_host
from sessions_app.queries.serializers import (
    RepositoryAnswer,
    WorktreeAnswer,
    serialize_repository,
    serialize_worktree,
)
from sessions_app.rules.names import distinct_name
from sessions_app.rules.refusals import BadInput, NotFound, Refusal
from sessions_app.rules.worktrees import WorktreeMove

LONGEST_PATH = 4096


@operation
def add_repository(asked: Operation, path: str, host_name: str | None = None) -> RepositoryAnswer:
    """Adding one that we already have looks for its worktrees again."""
    host = find_host(host_name)
    found = host_calls.inspect_repository.ask(host, checked_path(path))
    with transaction.atomic():
        return record(asked, serialize_repository(store_repository(host, found)))


def store_repository(host: Host, found: RepositoryInfo) -> Repository:
    about = {"name": found.name, "kind": found.kind, "suggested": asdict(found.suggestion)}
    repository, _new = Repository.objects.update_or_create(
        host=host, path=found.path, defaults=about
    )
    name_apart(found.name)
    repository.refresh_from_db(fields=["name"])
    present = [worktree for worktree in found.worktrees if not worktree.missing]
    for worktree in present:
        repository.worktrees.exclude(state=Worktree.State.FAILED).update_or_create(
            repository=repository, path=worktree.path, defaults={"branch": worktree.branch}
        )
    paths = [worktree.path for worktree in present]
    back = repository.worktrees.filter(path__in=paths, state=Worktree.State.REMOVED)
    move_rows(back, WorktreeMove.BRING_BACK, saved={})
    transaction.on_commit(notifications.feed_changed)
    return repository


def name_apart(name: str) -> None:
    every = Repository.objects.select_related("host").order_by("id")
    places = {r: (r.host.name, r.path) for r in every if repository_name(Path(r.path)) == name}
    for repository, place in places.items():
        if (distinct := distinct_name(name, place, places.values())) != repository.name:
            Repository.objects.filter(id=repository.id).update(name=distinct)


def find_repository(repository_id: UUID) -> Repository:
    if repository := Repository.objects.select_related("host").filter(id=repository_id).first():
        return repository
    raise NotFound(_("There is no such repository."))


def find_worktree(worktree_id: UUID) -> Worktree:
    if found := Worktree.objects.select_related("repository__host").filter(id=worktree_id).first():
        return found
    raise NotFound(_("There is no such worktree."))


@operation
def create_worktree(
    asked: Operation, repository_id: UUID, name: str, base: str = ""
) -> WorktreeAnswer:
    with new_worktree(find_repository(repository_id), name, base) as worktree:
        return record(asked, serialize_worktree(worktree))


@contextmanager
def new_worktree(
    repository: Repository,
    name: str,
    base: str | None,
    *,
    made_up: bool = False,
    source: Worktree | None = None,
) -> Iterator[Worktree]:
    with new_worktrees(repository, [name], base, made_up=made_up, source=source) as [worktree]:
        yield worktree


@contextmanager
def new_worktrees(
    repository: Repository,
    names: Sequence[str],
    base: str | None,
    *,
    made_up: bool = False,
    source: Worktree | None = None,
) -> Iterator[list[Worktree]]:
    """Choose branches and folders, and leave the checkouts, which may be slow, to a worker.

    All start from one commit. `source` is the worktree whose files they are to get, if any.
    """
    if not all(name.strip() for name in names):
        raise BadInput("name_empty", _("The worktree needs a name."))
    names, base = [checked_path(name).strip() for name in names], checked_path(base or "").strip()
    on_host = Worktree.objects.filter(repository__host=repository.host)
    on_host = on_host.exclude(state=Worktree.State.FAILED)
    while True:
        known = list(on_host.all())
        plans = _plan(repository, names, base, known, made_up)
        if source:
            inherited = source.sandboxed or has_sandboxed_code(repository)
        else:
            inherited = starts_sandboxed(repository, plans[0], base)
        with transaction.atomic():
            # Repositories of one name share a folder, so plans take turns across the host.
            Host.objects.select_for_update(no_key=True).get(id=repository.host_id)
            rivals = Q(path__in=[plan.path for plan in plans])
            rivals |= Q(repository=repository, branch__in=[plan.branch for plan in plans])
            if set(on_host.filter(rivals)) - set(known):
                continue  # another request took the folder or the branch while we were planning
            new = {"state": Worktree.State.CREATING, "sandboxed": inherited}
            worktrees = [repository.worktrees.create(**new, **asdict(plan)) for plan in plans]
            # A checkout fetches first, and the base could move between two of them.
            wish = {"base": plans[0].start if plans[1:] else base, "made_up": made_up}
            wish |= {"source": source.path} if source else {}
            for worktree, name in zip(worktrees, names, strict=True):
                add_job(worktree=worktree, kind=job_kinds.CHECKOUT, arguments=wish | {"name": name})
            transaction.on_commit(notifications.feed_changed)
            yield worktrees
            for worktree in worktrees:
                set_up_later(worktree, fresh=not inherited)
            return


def _plan(
    repository: Repository, names: Sequence[str], base: str, known: list[Worktree], made_up: bool
) -> list[WorktreePlan]:
    unbuilt = [w for w in known if w.state == Worktree.State.CREATING]
    branches = [w.branch for w in unbuilt if w.repository_id == repository.id]
    paths, plans = [w.path for w in known], list[WorktreePlan]()
    for name in names:
        wish = (repository.path, name, base, paths, branches, made_up)
        plan = host_calls.plan_worktree.ask(repository.host, *wish)
        plans.append(replace(plan, start=plans[0].start) if plans else plan)
        paths, branches = [*paths, plan.path], [*branches, plan.branch]
    return plans


def set_up_later(worktree: Worktree, *, fresh: bool = False) -> None:
    """It is `fresh` if no sandboxed agent's code can be in it before the setup has ended."""
    if (command := worktree.repository.setup_command) and not worktree.from_fork:
        arguments = {"command": command, "fresh": fresh}
        add_job(worktree=worktree, kind=job_kinds.SETUP, arguments=arguments)


def wait_until_built(worktree_id: UUID) -> Worktree:
    built = Worktree.objects.filter(id=worktree_id).exclude(state=Worktree.State.CREATING)
    worktree = wait_for(built, "worktree_preparing", _("The worktree is still being created."))
    if worktree.state == Worktree.State.FAILED:
        raise Refusal("worktree_failed", worktree.error)
    return worktree


def checkout_failed(job: HostJob, cause: str) -> None:
    move_rows(Worktree.objects.filter(id=job.target.id), WorktreeMove.FAIL, error=cause)


def checked_path(typed: str) -> str:
    if len(typed) > LONGEST_PATH:
        message = _("A path or a name holds up to %(limit)d characters.")
        raise BadInput("too_long", message % {"limit": LONGEST_PATH})
    return storable(typed)
