"""Opening and closing terminals, and noting what has become of them."""

from typing import Any
from uuid import UUID

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import F

from orca_web.platform.english import _
from sessions_app import job_kinds
from sessions_app.actions.job_queue import add_job, wait_until
from sessions_app.actions.ledger import operation, record
from sessions_app.actions.transaction import announce
from sessions_app.actions.worktrees.repositories import find_worktree
from sessions_app.models import HostJob, Operation, Terminal, Worktree
from sessions_app.models.choices import move_rows
from sessions_app.queries.hosts import require_worker
from sessions_app.queries.problems import require_present
from sessions_app.queries.terminals import TerminalAnswer, find_terminal, serialize_terminal
from sessions_app.rules.refusals import Refusal
from sessions_app.rules.terminals import MOST_SHELLS, TerminalKind, TerminalMove, TerminalState


@operation
@transaction.atomic
def open_terminal(asked: Operation, worktree_id: UUID, unless_open: bool = False) -> TerminalAnswer:
    """With `unless_open`, any shell that the worktree has will do."""
    Worktree.objects.select_for_update(no_key=True).filter(id=worktree_id).first()
    worktree = find_worktree(worktree_id)
    require_present(worktree)
    require_worker(worktree.repository.host)
    shells = list(worktree.terminals.filter(kind=TerminalKind.SHELL).exclude(error__gt=""))
    confined = must_be_confined(asked.user, worktree)
    if unless_open and (fitting := [each for each in shells if each.confined == confined]):
        return record(asked, serialize_terminal(fitting[0]))
    if len(shells) >= MOST_SHELLS:
        words = _("A worktree can have %(limit)d terminals. Close one first.")
        raise Refusal("too_many_terminals", words % {"limit": MOST_SHELLS})
    terminal = add_terminal(
        host_id=worktree.repository.host_id, worktree=worktree, confined=confined
    )
    return record(asked, serialize_terminal(terminal))


def must_be_confined(user: User, worktree: Worktree) -> bool:
    """Of that user's shells and commands."""
    return worktree.repository.sandbox_required and not user.is_staff


def once_open(opened: TerminalAnswer) -> TerminalAnswer:
    opening = Terminal.objects.filter(id=opened["id"], state=TerminalState.OPENING)
    wait_until(lambda: not opening.exists(), "job_running", _("The terminal is still opening."))
    terminal = find_terminal(UUID(opened["id"]))
    if terminal.error:
        remove_terminal(terminal)
        raise Refusal("terminal_failed", terminal.error)
    return serialize_terminal(terminal)


@operation
@transaction.atomic
def close_terminal(asked: Operation, terminal_id: UUID) -> TerminalAnswer:
    terminal = find_terminal(terminal_id)
    remove_terminal(terminal)
    return record(asked, serialize_terminal(terminal))


def add_terminal(**fields: Any) -> Terminal:
    """Takes a `host_id`. Call it in a transaction."""
    terminal = Terminal.objects.create(**fields)
    add_terminal_job(job_kinds.START_TERMINAL, terminal)
    announce_terminal(terminal)
    return terminal


@transaction.atomic
def remove_terminal(terminal: Terminal) -> None:
    """Its host then ends whatever runs in it."""
    mark_ended(terminal, None)
    if Terminal.objects.filter(id=terminal.id).delete()[0]:
        add_terminal_job(job_kinds.CLOSE_TERMINAL, terminal)
        announce_terminal(terminal)


def add_terminal_job(kind: str, terminal: Terminal) -> HostJob:
    """It waits for none of the worktree's jobs, since a terminal is where a user mends those."""
    about = {"terminal": terminal.session}
    return add_job(kind=kind, host_id=terminal.host_id, key=terminal.job_key, arguments=about)


@transaction.atomic
def mark_running(terminal: Terminal, name: str) -> None:
    if move_rows(Terminal.objects.filter(id=terminal.id), TerminalMove.START, name=name):
        announce_terminal(terminal)


@transaction.atomic
def mark_ended(terminal: Terminal, exit_status: int | None, error: str = "") -> None:
    """Every terminal comes by here once, however it ends, unless its worktree's row is deleted."""
    this = Terminal.objects.filter(id=terminal.id)
    if move_rows(this, TerminalMove.END, exit_status=exit_status, error=error):
        terminal.state, terminal.exit_status = TerminalMove.END.target, exit_status
        announce_terminal(terminal)


def start_failed(job: HostJob, cause: str) -> None:
    mark_ended(find_terminal(UUID(job.arguments["terminal"])), None, cause)


def announce_terminal(terminal: Terminal) -> None:
    if terminal.worktree_id:
        announce_tabs(terminal.worktree_id)


def announce_tabs(worktree_id: UUID) -> None:
    Worktree.objects.filter(id=worktree_id).update(terminals_revision=F("terminals_revision") + 1)
    announce(worktree_id)
