from typing import Literal
from uuid import UUID

from django.http import HttpRequest
from django.shortcuts import get_object_or_404
from ninja import Field, Query, Router
from typing_extensions import TypedDict

from sessions_app.access import Need, access_of, requires
from sessions_app.actions import members
from sessions_app.actions.deleting import operations as deleting
from sessions_app.actions.worktrees import cloning, commands, repositories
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
    lands_by: Literal["local", "pull_request"] | None = None
    push_after_landing: bool | None = None
    remove_after_landing: bool | None = None
    branch_prefix: str | None = Field(None, description="For names that are made from a text.")
    setup_command: str | None = None
    check_command: str | None = None
    run_commands: dict[str, str] | None = None
    check_folders: list[str] | None = None
    check_ports: list[int] | None = None
    unsandboxed_checks: bool | None = None
    allowed_domains: list[str] | None = Field(None, description="More that a sandbox may reach.")
    sandbox_required: bool | None = Field(None, description="Only staff can change it.")


class Acceptance(Change):
    digest: str | None = Field(default=None, description="Refuse if the suggestion is another.")
    unsandboxed_checks: bool = False
    worktree: UUID | None = Field(default=None, description="One to set up, if it never was.")


class Dismissal(Change):
    digest: str = Field(max_length=16)


class SuggestionAnswer(TypedDict):
    setup_command: str
    check_command: str
    run_commands: dict[str, str]
    check_folders: list[str]
    check_ports: list[int]
    from_file: bool
    digest: str


PLAIN_ACCEPTANCE = Acceptance()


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
    return commands.change_repository(body.requester(request), repository_id, changes)


@router.delete("/repos/{repository_id}", response=deleting.DeletionAnswer)
@requires(Need.STAFF)
def remove_repository(
    request: HttpRequest, repository_id: UUID, query: Query[Change], body: Change = NO_BODY
) -> deleting.DeletionAnswer:
    """From Orca, with its chats. Its files, worktrees and branches stay."""
    requester = body.or_in(query).requester(request)
    return deleting.once_cleaned_up(deleting.remove_repository(requester, repository_id))


@router.get("/repos/{repository_id}/suggested-commands", response=SuggestionAnswer)
@requires(Need.OPERATE)
def read_suggestion(request: HttpRequest, repository_id: UUID) -> SuggestionAnswer:
    """From `.orca-web.toml` on the base branch, or else guessed from the project's files."""
    suggestion = commands.read_suggestion(repositories.find_repository(repository_id))
    values = suggestion.values
    return {
        "setup_command": values.get("setup_command", ""),
        "check_command": values.get("check_command", ""),
        "run_commands": values.get("run_commands", {}),
        "check_folders": values.get("check_folders", []),
        "check_ports": values.get("check_ports", []),
        "from_file": suggestion.from_file,
        "digest": suggestion.digest,
    }


@router.post("/repos/{repository_id}/suggested-commands/accept", response=RepositoryAnswer)
@requires(Need.OPERATE)
def accept_suggestion(
    request: HttpRequest, repository_id: UUID, body: Acceptance = PLAIN_ACCEPTANCE
) -> RepositoryAnswer:
    how = (body.digest, body.unsandboxed_checks, body.worktree)
    return commands.accept_suggestion(body.requester(request), repository_id, *how)


@router.post("/repos/{repository_id}/suggested-commands/dismiss", response=RepositoryAnswer)
@requires(Need.OPERATE)
def dismiss_suggestion(
    request: HttpRequest, repository_id: UUID, body: Dismissal
) -> RepositoryAnswer:
    return commands.dismiss_suggestion(body.requester(request), repository_id, body.digest)


@router.post("/repos/{repository_id}/worktrees", response=WorktreeAnswer)
@requires(Need.OPERATE)
def create_worktree(request: HttpRequest, repository_id: UUID, body: NewWorktree) -> WorktreeAnswer:
    """Answers once the worktree is checked out."""
    requester = body.requester(request)
    worktree = repositories.create_worktree(requester, repository_id, body.name, body.base or "")
    built = repositories.wait_until_built(UUID(worktree["id"]))
    return {**worktree, "branch": built.branch}  # the fetch may have found it on the remote


@router.get("/repos/{repository_id}/members", response=Members)
@requires(Need.STAFF)
def list_members(request: HttpRequest, repository_id: UUID) -> Members:
    return {"members": members.members_of(repository_id)}


@router.post("/repos/{repository_id}/members", response=members.MemberAnswer)
@requires(Need.STAFF)
def set_member(request: HttpRequest, repository_id: UUID, body: Membership) -> members.MemberAnswer:
    return members.set_member(body.requester(request), repository_id, body.user, body.role)
