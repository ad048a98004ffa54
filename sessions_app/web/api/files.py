from uuid import UUID

from django.http import HttpRequest
from ninja import Field, Router
from typing_extensions import TypedDict

from sessions_app.access import Need, requires
from sessions_app.actions.worktrees import saving
from sessions_app.actions.worktrees.repositories import find_worktree
from sessions_app.queries import files, host_calls
from sessions_app.web.api.bodies import Change

router = Router(tags=["files"])


class Edit(Change):
    text: str
    version: str = Field(max_length=200, description="As it was read, or empty for a new file.")


class SavedFile(TypedDict):
    path: str
    text: str
    version: str


class FileAnswer(SavedFile):
    read_only: str | None


@router.get("/worktrees/{worktree_id}/file", response=FileAnswer)
@requires(Need.OPERATE)
def read_file(request: HttpRequest, worktree_id: UUID, path: str = "") -> FileAnswer:
    """The text has the file's line endings, and no BOM. `read_only` says why it cannot be saved."""
    file = files.ask(find_worktree(worktree_id), host_calls.read_text, path)
    read_only = file.read_only or None
    return {"path": file.path, "text": file.text, "version": file.version, "read_only": read_only}


@router.put("/worktrees/{worktree_id}/file", response=SavedFile)
@requires(Need.OPERATE)
def save_file(request: HttpRequest, worktree_id: UUID, body: Edit, path: str = "") -> SavedFile:
    """The file keeps its line endings, its BOM and its mode."""
    save = saving.save_file(body.requester(request), worktree_id, path, body.text, body.version)
    return {"path": path, "text": body.text, "version": saving.version_after(save)}
