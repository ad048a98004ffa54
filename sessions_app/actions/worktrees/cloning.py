"""Adding a repository by cloning it on a host. The clone may be slow, so a worker makes it."""

from uuid import UUID

from django.db import transaction
from typing_extensions import TypedDict

from orca_web.platform.english import _
from sessions_app import job_kinds
from sessions_app.actions import jobs
from sessions_app.actions.job_queue import add_job, wait_for
from sessions_app.actions.ledger import Requester, operation, record
from sessions_app.actions.worktrees.repositories import checked_path, find_repository
from sessions_app.git.cloning import checked_url
from sessions_app.git.errors import GitError
from sessions_app.models import Host, HostJob, Operation
from sessions_app.queries import host_calls
from sessions_app.queries.hosts import find_host
from sessions_app.queries.serializers import RepositoryAnswer, serialize_repository
from sessions_app.rules.jobs import HostJobState
from sessions_app.rules.refusals import BadInput, NotFound, Refusal


class CloneAnswer(TypedDict):
    clone: str
    host: str
    url: str
    path: str


def add_by_cloning(requester: Requester, url: str, path: str, host: str | None) -> RepositoryAnswer:
    clone_id = clone_repository(requester, url, path, host)["clone"]
    ended = HostJob.objects.filter(id=clone_id).exclude(ended_at=None, cancelled=False)
    clone = wait_for(ended, "clone_running", _("The clone is still running."))
    if clone.state != HostJobState.DONE:
        raise Refusal("clone_failed", clone.error or _("This was cancelled."))
    return serialize_repository(find_repository(clone.result["repository"]))


@operation
def clone_repository(asked: Operation, url: str, path: str, host_name: str | None) -> CloneAnswer:
    try:
        url = checked_url(checked_path(url))  # here, so that a password never reaches Redis
    except GitError as error:
        raise BadInput(error.code, error.message) from None
    host = find_host(host_name)
    path = host_calls.plan_clone.ask(host, url, checked_path(path))
    with transaction.atomic():
        Host.objects.select_for_update(no_key=True).get(id=host.id)  # or two could be added at once
        job = {"host": host, "kind": job_kinds.CLONE, "key": f"folder {path}"}
        begun = HostJob.objects.open().filter(**job, cancelled=False).first()
        clone = begun or add_job(**job, arguments={"url": url, "path": path})
        if clone.arguments["url"] != url:
            message = _("Another repository is being cloned into %(path)s.") % {"path": path}
            raise Refusal("folder_taken", message)
        return record(asked, _serialize_clone(clone))


@operation
def cancel_clone(asked: Operation, clone_id: UUID) -> CloneAnswer:
    if not HostJob.objects.filter(id=clone_id, kind=job_kinds.CLONE).exists():
        raise NotFound(_("There is no such clone."))
    with transaction.atomic():
        return record(asked, _serialize_clone(jobs.call_off(clone_id)))


def _serialize_clone(clone: HostJob) -> CloneAnswer:
    url, path = clone.arguments["url"], clone.arguments["path"]
    return CloneAnswer(clone=str(clone.id), host=clone.host.name, url=url, path=path)
