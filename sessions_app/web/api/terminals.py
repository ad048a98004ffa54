from uuid import UUID

from django.http import HttpRequest
from ninja import Field, Query, Router
from typing_extensions import TypedDict

from sessions_app.access import Need, access_of, requires
from sessions_app.actions import terminals
from sessions_app.actions.worktrees.repositories import find_worktree
from sessions_app.queries.terminals import TerminalAnswer, open_to, serialize_terminal
from sessions_app.web.api.bodies import NO_BODY, Change

router = Router(tags=["terminals"])


class NewTerminal(Change):
    unless_open: bool = Field(default=False, description="Answer with an open shell, if any.")


class TerminalsAnswer(TypedDict):
    terminals: list[TerminalAnswer]


ANOTHER = NewTerminal()


@router.get("/worktrees/{worktree_id}/terminals", response=TerminalsAnswer)
@requires(Need.OPERATE)
def list_terminals(request: HttpRequest, worktree_id: UUID) -> TerminalsAnswer:
    """Its shells, and the terminals of its services and commands."""
    shown = open_to(access_of(request)).filter(worktree=find_worktree(worktree_id))
    return {"terminals": list(map(serialize_terminal, shown))}


@router.post("/worktrees/{worktree_id}/terminals", response=TerminalAnswer)
@requires(Need.OPERATE)
def open_terminal(
    request: HttpRequest, worktree_id: UUID, body: NewTerminal = ANOTHER
) -> TerminalAnswer:
    """Starts a shell there, which a browser can show at `/terminals/{id}`."""
    opened = terminals.open_terminal(body.requester(request), worktree_id, body.unless_open)
    return terminals.once_open(opened)


@router.delete("/terminals/{terminal_id}", response=TerminalAnswer)
@requires(Need.OPERATE)
def close_terminal(
    request: HttpRequest, terminal_id: UUID, query: Query[Change], body: Change = NO_BODY
) -> TerminalAnswer:
    """Everything that was started in it is ended."""
    return terminals.close_terminal(body.or_in(query).requester(request), terminal_id)
