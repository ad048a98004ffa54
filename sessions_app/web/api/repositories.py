from uuid import UUID

from django.http import HttpRequest
from django.shortcuts import get_object_or_404
from ninja import Router
from typing_extensions import TypedDict

from sessions_app.actions import repositories
from sessions_app.actions.answers import RepositoryAnswer, WorktreeAnswer, of_repository
from sessions_app.models import Repository
from sessions_app.web.api.bodies import Change

router = Router(tags=["repositories"])


class NewRepository(Change):
    path: str
    host: str | None = None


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
def list_repositories(request: HttpRequest) -> Repositories:
    found = Repository.objects.select_related("host").prefetch_related("worktrees")
    return {"repos": list(map(of_repository, found.order_by("created_at")))}


@router.post("/repos", response=RepositoryAnswer)
def add_repository(request: HttpRequest, body: NewRepository) -> RepositoryAnswer:
    """Agents will run its hooks and settings. Adding it again finds its new worktrees."""
    return repositories.add_repository(body.asker(request), body.path, body.host)


@router.get("/repos/{repository_id}", response=RepositoryAnswer)
def read_repository(request: HttpRequest, repository_id: UUID) -> RepositoryAnswer:
    return of_repository(get_object_or_404(Repository, id=repository_id))


@router.patch("/repos/{repository_id}", response=RepositoryAnswer)
def change_repository(
    request: HttpRequest, repository_id: UUID, body: RepositoryChanges
) -> RepositoryAnswer:
    changes = body.model_dump(exclude={"op_id"})
    return repositories.change_repository(body.asker(request), repository_id, **changes)


@router.post("/repos/{repository_id}/worktrees", response=WorktreeAnswer)
def create_worktree(request: HttpRequest, repository_id: UUID, body: NewWorktree) -> WorktreeAnswer:
    """Answers once the worktree is checked out."""
    asker = body.asker(request)
    worktree = repositories.create_worktree(asker, repository_id, body.name, body.base or "")
    repositories.wait_until_built(UUID(worktree["id"]))
    return worktree
