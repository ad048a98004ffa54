from uuid import UUID

from django.http import HttpRequest
from ninja import Query, Router
from typing_extensions import TypedDict

from sessions_app.access import Need, requires
from sessions_app.actions import workers
from sessions_app.actions.deleting import operations as deleting
from sessions_app.queries import fleet
from sessions_app.web.api.bodies import NO_BODY, Change

router = Router(tags=["fleet"])


class Hosts(TypedDict):
    hosts: list[fleet.HostAnswer]


@router.get("/hosts", response=Hosts)
@requires(Need.STAFF)
def list_hosts(request: HttpRequest) -> Hosts:
    """With their workers, and each worker's providers."""
    return {"hosts": fleet.describe_hosts()}


@router.delete("/hosts/{host_id}", response=deleting.DeletionAnswer)
@requires(Need.STAFF)
def remove_host(
    request: HttpRequest, host_id: UUID, query: Query[Change], body: Change = NO_BODY
) -> deleting.DeletionAnswer:
    """From Orca, with its repositories and their chats. It must have no worker."""
    requester = body.or_in(query).requester(request)
    return deleting.once_cleaned_up(deleting.remove_host(requester, host_id))


@router.post("/workers/{worker_id}/drain", response=workers.DrainAnswer)
@requires(Need.STAFF)
def drain_worker(
    request: HttpRequest, worker_id: UUID, body: Change = NO_BODY
) -> workers.DrainAnswer:
    """It takes no new chats, lets its turns finish, and then stops. Answers at once."""
    return workers.drain_worker(body.requester(request), worker_id)
