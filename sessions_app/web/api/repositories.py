from uuid import UUID

from django.http import HttpRequest
from django.shortcuts import get_object_or_404
from ninja import Field, Router
from typing_extensions import TypedDict

from sessions_app.access import Need, access_of, requires
from sessions_app.actions import members
from sessions_app.actions.worktrees import cloning, repositories
from sessions_app.models import Repository, Role
from sessions_app.queries.serializers import RepositoryAnswer, WorktreeAnswer, serialize_repository
from sessions_app.web.api.bodies import NO_BODY, Change

router = Router(tags=["repositories"])


class NewRepository(Change):
    path: str = Field("", description="With `url`, where to clone it; that may be left out.")
    url: str | None = None
    host: str | None = Field(None, description="Its name or id. Needed if there are several.")


class Membership(Change):
    user: str
    role: Role | None = Field(description="null takes the user's access away.")


class Members(TypedDict):
    members: list[members.MemberAnswer]


class NewWorktree(Change):
    name: str
    base: str | None = None


class RepositoryChanges(Change):
    setup_command: str | None = None
    check_command: str | None = None
    unsandboxed_checks: bool | None = None


class Repositories(TypedDict):
    repos: list[RepositoryAnswer]


@router.get("/repos", response=Repositories)
@requires(Need.NO_ROLE)
def list_repositories(request: HttpRequest) -> Repositories:
    found = Repository.objects.select_related("host").prefetch_related("worktrees")
    found = access_of(request).limit(found, "id").order_by("created_at")
    return {"repos": list(map(serialize_repository, found))}


@router.post("/repos", response=RepositoryAnswer)
@requires(Need.STAFF)
def add_repository(request: HttpRequest, body: NewRepository) -> RepositoryAnswer:
    """Agents will run its hooks and settings. Adding it again finds its new worktrees."""
    if body.url:
        return cloning.add_by_cloning(body.requester(request), body.url, body.path, body.host)
    return repositories.add_repository(body.requester(request), body.path, body.host)


@router.post("/clones/{clone_id}/cancel", response=cloning.CloneAnswer)
@requires(Need.STAFF)
def cancel_clone(
    request: HttpRequest, clone_id: UUID, body: Change = NO_BODY
) -> cloning.CloneAnswer:
    """Its id is in the answer that `GET /operations/{op_id}` gives for the request to clone."""
    return cloning.cancel_clone(body.requester(request), clone_id)


@router.get("/repos/{repository_id}", response=RepositoryAnswer)
@requires(Need.VIEW)
def read_repository(request: HttpRequest, repository_id: UUID) -> RepositoryAnswer:
    return serialize_repository(get_object_or_404(Repository, id=repository_id))


@router.patch("/repos/{repository_id}", response=RepositoryAnswer)
@requires(Need.OPERATE)
def change_repository(
    request: HttpRequest, repository_id: UUID, body: RepositoryChanges
) -> RepositoryAnswer:
    changes = body.model_dump(exclude={"op_id"})
    return repositories.change_repository(body.requester(request), repository_id, **changes)


@router.post("/repos/{repository_id}/worktrees", response=WorktreeAnswer)
@requires(Need.OPERATE)
def create_worktree(request: HttpRequest, repository_id: UUID, body: NewWorktree) -> WorktreeAnswer:
    """Answers once the worktree is checked out."""
    requester = body.requester(request)
    worktree = repositories.create_worktree(requester, repository_id, body.name, body.base or "")
    repositories.wait_until_built(UUID(worktree["id"]))
    return worktree


@router.get("/repos/{repository_id}/members", response=Members)
@requires(Need.STAFF)
def list_members(request: HttpRequest, repository_id: UUID) -> Members:
    return {"members": members.members_of(repository_id)}


@router.post("/repos/{repository_id}/members", response=members.MemberAnswer)
@requires(Need.STAFF)
def set_member(request: HttpRequest, repository_id: UUID, body: Membership) -> members.MemberAnswer:
    return members.set_member(body.requester(request), repository_id, body.user, body.role)
