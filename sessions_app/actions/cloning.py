"""Adding a repository by cloning it on a host. The clone may be slow, so a worker makes it."""

import time
from dataclasses import asdict
from functools import partial
from uuid import UUID

from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _
from typing_extensions import TypedDict

from orca_web.waiting import pause
from sessions_app import bells
from sessions_app.actions.answers import RepositoryAnswer, of_repository
from sessions_app.actions.hosts import ask_host, find_host
from sessions_app.actions.ledger import Asker, operation, record
from sessions_app.actions.repositories import checked_path, store_repository
from sessions_app.git.cloning import checked_url
from sessions_app.git.command import GitError
from sessions_app.git.repositories import RepositoryInfo
from sessions_app.models import Clone, Operation, Worker
from sessions_app.rules.refusals import BadInput, NotFound, Refusal, Unavailable

PATIENCE = 60  # seconds


class CloneAnswer(TypedDict):
    clone: str
    host: str
    url: str
    path: str


def add_by_cloning(asker: Asker, url: str, path: str, host: str | None) -> RepositoryAnswer:
    clone_id = clone_repository(asker, url, path, host)["clone"]
    deadline = time.monotonic() + PATIENCE
    while not (clone := Clone.objects.get(id=clone_id)).ended_at:
        if time.monotonic() > deadline:
            message = _("The clone is still running. Repeat the request to go on waiting.")
            raise Unavailable("clone_running", message)
        pause(0.05)
    if clone.repository is None:
        raise Refusal("clone_failed", clone.error)
    return of_repository(clone.repository)


@operation
def clone_repository(asked: Operation, url: str, path: str, host_name: str | None) -> CloneAnswer:
    try:
        url = checked_url(checked_path(url))  # here, so that a password never reaches Redis
    except GitError as error:
        raise BadInput(error.code, error.message) from None
    host = find_host(host_name)
    path = ask_host(host, "plan_clone", url, checked_path(path))
    with transaction.atomic():
        clone, _new = host.clones.get_or_create(path=path, ended_at=None, defaults={"url": url})
        if clone.url != url:
            message = _("Another repository is being cloned into %(path)s.") % {"path": path}
            raise Refusal("folder_taken", message)
        transaction.on_commit(partial(bells.wake, host.id))
        return record(asked, CloneAnswer(clone=str(clone.id), host=host.name, url=url, path=path))


@operation
def cancel_clone(asked: Operation, clone_id: UUID) -> CloneAnswer:
    """It ends here, and its worker stops git on seeing that."""
    this = Clone.objects.filter(id=clone_id)
    with transaction.atomic():
        ending = {"ended_at": timezone.now(), "worker": None, "error": _("This was cancelled.")}
        this.filter(ended_at=None).update(**ending)
        if not (clone := this.first()):
            raise NotFound(_("There is no such clone."))
        if clone.repository_id:
            raise Refusal("not_cancellable", _("It was too late to cancel: this is already done."))
        answer = CloneAnswer(
            clone=str(clone.id), host=clone.host.name, url=clone.url, path=clone.path
        )
        return record(asked, answer)


def claim_clones(worker: Worker, *, new: bool) -> list[Clone]:
    """Those that this worker is to make, those it has claimed before included."""
    waiting = Clone.objects.filter(host=worker.host_id, ended_at=None)
    if not waiting.exists():
        return []
    if new:
        waiting.filter(worker=None).update(worker=worker)
    return list(waiting.filter(worker=worker))


@transaction.atomic
def finish_clone(clone_id: UUID, made: RepositoryInfo | None, error: str = "") -> None:
    clone = Clone.objects.get(id=clone_id)
    clone.repository = store_repository(clone.host, asdict(made)) if made else None
    clone.error, clone.worker, clone.ended_at = error, None, timezone.now()
    clone.save()
