"""Starting work, and the branches that it starts from."""

from uuid import UUID

from django.http import HttpRequest
from ninja import Field, Router

from sessions_app.access import Need, requires
from sessions_app.actions.chats.elements import Element, with_elements
from sessions_app.actions.jobs import outcome_of
from sessions_app.actions.worktrees import branches, remotes, starting, trusting
from sessions_app.actions.worktrees.repositories import find_repository
from sessions_app.queries.serializers import BasesAnswer, JobAnswer, WorktreeAnswer, serialize_bases
from sessions_app.rules.worktrees import WhenDone
from sessions_app.web.api.bodies import NO_BODY, Change
from sessions_app.web.api.chats import Options
from sessions_app.web.api.worktrees import OnBranch

router = Router(tags=["repositories"])


class NewWork(Options):
    text: str
    agent: str
    attachments: list[UUID] = Field([], description="Ids from POST /attachments.")
    elements: list[Element] = Field([], description="Comments on elements of a preview.")
    name: str | None = Field(None, description="Of its branch. Made from the text if left out.")
    base: str | None = None
    when_done: WhenDone | None = Field(None, description="`check` if left out.")
    worktree: UUID | None = Field(None, description="Work in this one, and make none.")
    remember: bool = Field(default=False, description="Have your page offer these choices next.")


class Ending(Change):
    when_done: WhenDone


class Rename(OnBranch):
    name: str


class Pull(Change):
    branch: str


@router.post("/repos/{repository_id}/work", response=starting.WorkAnswer)
@requires(Need.OPERATE)
def start_work(request: HttpRequest, repository_id: UUID, body: NewWork) -> starting.WorkAnswer:
    """A worktree, a chat and its first message. Answers before the worktree is checked out."""
    place = starting.Place(body.worktree, body.name, body.base, body.when_done)
    text = with_elements(body.text, body.elements)
    what = (place, body.agent, body.options(), text, body.attachments)
    requester = body.requester(request)
    return starting.start_work(requester, repository_id, *what, remember=body.remember)


@router.post("/worktrees/{worktree_id}/when-done", response=WorktreeAnswer)
@requires(Need.OPERATE)
def choose_when_done(request: HttpRequest, worktree_id: UUID, body: Ending) -> WorktreeAnswer:
    """What follows when its agent finishes with changes."""
    return branches.choose_when_done(body.requester(request), worktree_id, body.when_done)


@router.post("/worktrees/{worktree_id}/rename", response=JobAnswer)
@requires(Need.OPERATE)
def rename_branch(request: HttpRequest, worktree_id: UUID, body: Rename) -> JobAnswer:
    """Its folder keeps its name. Answers once it has ended."""
    requester = body.requester(request)
    return outcome_of(branches.rename_branch(requester, worktree_id, body.branch, body.name))


@router.get("/repos/{repository_id}/bases", response=BasesAnswer)
@requires(Need.VIEW)
def list_bases(request: HttpRequest, repository_id: UUID) -> BasesAnswer:
    """How each stood against its upstream when Orca last looked. This fetches nothing."""
    return serialize_bases(find_repository(repository_id))


@router.post("/repos/{repository_id}/fetch", response=BasesAnswer)
@requires(Need.OPERATE)
def fetch(request: HttpRequest, repository_id: UUID, body: Change = NO_BODY) -> BasesAnswer:
    """Answers once it has ended."""
    return remotes.outcome_of(remotes.fetch(body.requester(request), repository_id))


@router.post("/repos/{repository_id}/pull", response=BasesAnswer)
@requires(Need.OPERATE)
def pull(request: HttpRequest, repository_id: UUID, body: Pull) -> BasesAnswer:
    """Fetches, and moves the branch forward to its upstream. Answers once it has ended."""
    return remotes.outcome_of(remotes.pull(body.requester(request), repository_id, body.branch))


@router.post("/worktrees/{worktree_id}/trust", response=WorktreeAnswer)
@requires(Need.OPERATE)
def trust_worktree(
    request: HttpRequest, worktree_id: UUID, body: Change = NO_BODY
) -> WorktreeAnswer:
    """Its setup, services and hooks then run outside the sandbox again."""
    return trusting.trust_worktree(body.requester(request), worktree_id)
