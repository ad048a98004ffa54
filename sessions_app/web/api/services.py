import time
from dataclasses import asdict
from typing import cast
from uuid import UUID

from django.http import HttpRequest
from ninja import Field, Router
from typing_extensions import TypedDict

from sessions_app.access import Need, requires
from sessions_app.actions import services
from sessions_app.actions.worktrees.repositories import find_worktree
from sessions_app.queries.previews import preview_url
from sessions_app.queries.services import Service, services_of
from sessions_app.rules.services import ServiceState
from sessions_app.web.api.bodies import NO_BODY, Change

router = Router(tags=["services"])

LISTENS_WITHIN = 5  # seconds


class Start(Change):
    wait: bool = Field(default=True, description="false answers at once.")


PLAIN_START = Start()


class ServiceAnswer(TypedDict):
    name: str
    command: str
    state: ServiceState
    port: int | None
    ports: list[int]
    preview_url: str | None
    origin: str
    pid: int | None
    chat: str | None
    terminal: str | None
    exit_status: int | None
    error: str | None
    log: str | None


class Services(TypedDict):
    services: list[ServiceAnswer]


@router.get("/worktrees/{worktree_id}/services", response=Services)
@requires(Need.OPERATE)
def list_services(request: HttpRequest, worktree_id: UUID) -> Services:
    """Its run commands, then the servers that its agents and terminals have started."""
    found = services_of(find_worktree(worktree_id), with_logs=True)
    return {"services": [_answer(request, worktree_id, service) for service in found]}


@router.post("/worktrees/{worktree_id}/services/{name}/start", response=ServiceAnswer)
@requires(Need.OPERATE)
def start_service(
    request: HttpRequest, worktree_id: UUID, name: str, body: Start = PLAIN_START
) -> ServiceAnswer:
    """Waits for the worktree's setup, and then up to 5 seconds for the service to listen."""
    starting = services.start_service(body.requester(request), worktree_id, name)
    if body.wait:
        services.wait_until_started(starting)
        deadline = time.monotonic() + LISTENS_WITHIN
        while time.monotonic() < deadline and _named(worktree_id, name).state == "starting":
            time.sleep(0.2)
    return _answer(request, worktree_id, _named(worktree_id, name, with_logs=True))


@router.post("/worktrees/{worktree_id}/services/{name}/stop", response=ServiceAnswer)
@requires(Need.OPERATE)
def stop_service(
    request: HttpRequest, worktree_id: UUID, name: str, body: Change = NO_BODY
) -> ServiceAnswer:
    """Answers once all that it started has ended."""
    services.wait_until_stopped(services.stop_service(body.requester(request), worktree_id, name))
    return _answer(request, worktree_id, _named(worktree_id, name, with_logs=True))


@router.post("/worktrees/{worktree_id}/servers/{pid}/stop", response=Services)
@requires(Need.OPERATE)
def stop_server(
    request: HttpRequest, worktree_id: UUID, pid: int, body: Change = NO_BODY
) -> Services:
    """For one that an agent or a terminal has started. Answers with what is left."""
    services.wait_until_stopped(services.stop_server(body.requester(request), worktree_id, pid))
    return list_services(request, worktree_id)


def _named(worktree_id: UUID, name: str, *, with_logs: bool = False) -> Service:
    found = services_of(find_worktree(worktree_id), with_logs=with_logs)
    forgotten = Service(name, "", ServiceState.STOPPED, None)
    return next((each for each in found if each.name == name and not each.pid), forgotten)


def _answer(request: HttpRequest, worktree_id: UUID, service: Service) -> ServiceAnswer:
    url = preview_url(request, worktree_id, service.port) if service.port else None
    return cast(ServiceAnswer, {**asdict(service), "preview_url": url})
