from uuid import UUID

from django.utils.translation import gettext as _
from typing_extensions import TypedDict

from sessions_app.models import Terminal
from sessions_app.rules.refusals import NotFound
from sessions_app.rules.terminals import TerminalKind


class TerminalAnswer(TypedDict):
    id: str
    worktree: str | None
    kind: str
    name: str
    state: str
    exit_status: int | None


def find_terminal(terminal_id: UUID) -> Terminal:
    found = Terminal.objects.select_related("worktree__repository").filter(id=terminal_id)
    if terminal := found.first():
        return terminal
    raise NotFound(_("There is no such terminal. It may have been closed."))


def sign_in_of(agent: str, host_id: UUID) -> Terminal | None:
    """Such a terminal has its agent's name, and only further arguments for a command."""
    return Terminal.objects.filter(kind=TerminalKind.SIGN_IN, name=agent, host=host_id).first()


def terminals_on(host_id: UUID) -> list[Terminal]:
    return list(Terminal.objects.filter(host=host_id).select_related("worktree"))


def serialize_terminal(terminal: Terminal) -> TerminalAnswer:
    return {
        "id": str(terminal.id),
        "worktree": str(terminal.worktree_id) if terminal.worktree_id else None,
        "kind": terminal.kind,
        "name": terminal.name,
        "state": terminal.state,
        "exit_status": terminal.exit_status,
    }
