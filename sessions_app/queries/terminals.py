from uuid import UUID

from django.db.models import QuerySet
from typing_extensions import TypedDict

from orca_web.platform.english import _
from sessions_app.access import Access
from sessions_app.models import Role, Terminal
from sessions_app.rules.refusals import NotFound
from sessions_app.rules.terminals import TerminalKind


class TerminalAnswer(TypedDict):
    id: str
    worktree: str | None
    kind: str
    name: str
    state: str
    exit_status: int | None
    confined: bool


def find_terminal(terminal_id: UUID) -> Terminal:
    found = Terminal.objects.select_related("worktree__repository").filter(id=terminal_id)
    if terminal := found.first():
        return terminal
    raise NotFound(_("There is no such terminal. It may have been closed."))


def open_to(access: Access) -> QuerySet[Terminal]:
    """Where the sandbox is required, a terminal outside it is for staff alone."""
    operated = access.limit(Terminal.objects.all(), "worktree__repository", Role.OPERATE)
    if access.staff:
        return operated
    return operated.exclude(confined=False, worktree__repository__sandbox_required=True)


def sign_in_of(agent: str, host_id: UUID) -> Terminal | None:
    """Such a terminal has its agent's name, and only further arguments for a command."""
    return Terminal.objects.filter(kind=TerminalKind.SIGN_IN, name=agent, host=host_id).first()


def terminals_on(host_id: UUID) -> list[Terminal]:
    return list(Terminal.objects.filter(host=host_id).select_related("worktree__repository"))


def serialize_terminal(terminal: Terminal) -> TerminalAnswer:
    return {
        "id": str(terminal.id),
        "worktree": str(terminal.worktree_id) if terminal.worktree_id else None,
        "kind": terminal.kind,
        "name": terminal.name,
        "state": terminal.state,
        "exit_status": terminal.exit_status,
        "confined": terminal.confined,
    }
