"""Starting and stopping services. Each start is a terminal, which is then the service's log."""

from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet
from typing_extensions import TypedDict

from orca_web.platform.english import _
from sessions_app import job_kinds
from sessions_app.actions import terminals
from sessions_app.actions.job_queue import add_job, wait_until
from sessions_app.actions.ledger import operation, record
from sessions_app.actions.worktrees.ports import give_ports
from sessions_app.actions.worktrees.repositories import find_worktree
from sessions_app.models import HostJob, Operation, Terminal, Worktree
from sessions_app.queries.hosts import require_worker
from sessions_app.queries.problems import require_present
from sessions_app.queries.services import services_of
from sessions_app.rules.ports import share_out
from sessions_app.rules.refusals import NotFound, Refusal
from sessions_app.rules.terminals import TerminalKind, TerminalState


class Asked(TypedDict):
    worktree: str
    name: str
    job: str | None  # that is to end it


@operation
@transaction.atomic
def start_service(asked: Operation, worktree_id: UUID, name: str) -> Asked:
    """One that is under way is left as it is."""
    worktree, earlier = _locked(worktree_id, name)
    require_present(worktree)
    if not earlier or earlier.stopped or earlier.state == TerminalState.ENDED:
        if not (command := worktree.repository.run_commands.get(name)):
            raise _no_such_command()
        if earlier:
            terminals.remove_terminal(earlier)
        _begin(worktree, name, command)
    return record(asked, Asked(worktree=str(worktree.id), name=name, job=None))


def _begin(worktree: Worktree, name: str, command: str) -> None:
    terminal = worktree.terminals.create(
        host=worktree.repository.host,
        kind=TerminalKind.SERVICE,
        name=name,
        command=command,
        confined=worktree.is_confined,
    )
    start_when_set_up(worktree, terminal)
    terminals.announce_terminal(terminal)


def unconfined(worktree: Worktree) -> QuerySet[Terminal]:
    return worktree.terminals.filter(kind=TerminalKind.SERVICE, confined=False)


def confine_soon(worktree: Worktree) -> None:
    """Its services that were started before it had to be confined. Until then no turn begins."""
    under_way = worktree.jobs.open().filter(kind=job_kinds.CONFINE)
    if unconfined(worktree).exists() and not under_way.exists():
        add_job(kind=job_kinds.CONFINE, worktree=worktree)


@transaction.atomic
def replace_with_confined(terminal: Terminal, *, start: bool) -> None:
    assert terminal.worktree_id
    Worktree.objects.select_for_update(no_key=True).filter(id=terminal.worktree_id).first()
    worktree = find_worktree(terminal.worktree_id)
    if unconfined(worktree).filter(id=terminal.id).exists():  # or the user has started it anew
        terminals.remove_terminal(terminal)
        if start:
            _begin(worktree, terminal.name, terminal.command)


def is_held(worktree: Worktree) -> bool:
    """By what would hold up an agent too, such as its checkout or its setup."""
    return worktree.jobs.open().filter(kind__in=job_kinds.holding("worktree")).exists()


def start_when_set_up(worktree: Worktree, terminal: Terminal) -> None:
    """If it must wait, a job takes its place in the worktree's line, and then comes back here."""
    if is_held(worktree):
        about = {"terminal": terminal.session}
        add_job(kind=job_kinds.AWAIT_SETUP, worktree=worktree, arguments=about)
    else:
        terminals.add_terminal_job(job_kinds.START_TERMINAL, terminal)


@operation
@transaction.atomic
def stop_service(asked: Operation, worktree_id: UUID, name: str) -> Asked:
    """Its log stays until the next start."""
    worktree, terminal = _locked(worktree_id, name)
    job = None
    if terminal and (terminal.state == TerminalState.OPENING or terminal.error):
        terminals.remove_terminal(terminal)
    elif terminal:
        Terminal.objects.filter(id=terminal.id).update(stopped=True)
        job = str(terminals.add_terminal_job(job_kinds.STOP_TERMINAL, terminal).id)
    return record(asked, Asked(worktree=str(worktree.id), name=name, job=job))


@operation
def stop_server(asked: Operation, worktree_id: UUID, pid: int) -> Asked:
    """One that an agent or a terminal has started."""
    worktree = find_worktree(worktree_id)
    if not (server := next((each for each in services_of(worktree) if each.pid == pid), None)):
        raise NotFound(_("This worktree has no such server. It may have ended."))
    with transaction.atomic():
        job = add_job(
            kind=job_kinds.STOP_SERVER,
            host=worktree.repository.host,
            key=f"server {pid}",
            arguments={"worktree": str(worktree.id), "pid": pid},
        )
        return record(asked, Asked(worktree=str(worktree.id), name=server.name, job=str(job.id)))


def wait_until_started(starting: Asked) -> None:
    opening = Terminal.objects.filter(
        worktree=UUID(starting["worktree"]),
        kind=TerminalKind.SERVICE,
        name=starting["name"],
        state=TerminalState.OPENING,
    )
    still = _("The service will start when its worktree has been set up.")
    wait_until(lambda: not opening.exists(), "worktree_preparing", still)


def wait_until_stopped(stopping: Asked) -> None:
    job = HostJob.objects.open().filter(id__in=[stopping["job"]])
    wait_until(lambda: not job.exists(), "job_running", _("The server is still stopping."))


@transaction.atomic
def give_port(worktree: Worktree, name: str) -> int:
    first = give_ports(worktree.id, worktree.repository.host_id)
    worktree.refresh_from_db(fields=["port", "service_ports"])  # the host is locked by now
    under_way = worktree.terminals.filter(kind=TerminalKind.SERVICE).exclude(state="ended")
    names = {*worktree.repository.run_commands, *under_way.values_list("name", flat=True)}
    ports = share_out(first, names, worktree.service_ports)
    if name not in ports:
        words = _("No port is left. Stop a service, or remove a worktree that you no longer need.")
        raise Refusal("no_port", words)
    Worktree.objects.filter(id=worktree.id).update(service_ports=ports)
    return ports[name]


def _locked(worktree_id: UUID, name: str) -> tuple[Worktree, Terminal | None]:
    """With the service's terminal, if it has been started before."""
    Worktree.objects.select_for_update(no_key=True).filter(id=worktree_id).first()
    worktree = find_worktree(worktree_id)
    started = {each.name: each for each in worktree.terminals.filter(kind=TerminalKind.SERVICE)}
    if name not in started and name not in worktree.repository.run_commands:
        raise _no_such_command()
    require_worker(worktree.repository.host)
    return worktree, started.get(name)


def _no_such_command() -> NotFound:
    return NotFound(_("This repository has no run command of that name."))
