"""Running an agent's own sign-in, in a terminal that belongs to a host and to no worktree."""

import shlex
from uuid import UUID

from django.db import transaction

from orca_web.platform.english import _
from sessions_app.actions.agents import find_agent
from sessions_app.actions.ledger import operation, record
from sessions_app.actions.provider.leases import outdate_providers
from sessions_app.actions.terminals import add_terminal, remove_terminal
from sessions_app.models import Chat, Host, Operation, Terminal
from sessions_app.queries.hosts import require_worker
from sessions_app.queries.terminals import TerminalAnswer, serialize_terminal, sign_in_of
from sessions_app.rules.refusals import BadInput, NotFound
from sessions_app.rules.terminals import TerminalKind, TerminalState


@operation
@transaction.atomic
def begin_sign_in(
    asked: Operation, name: str, host_id: UUID, with_code: bool = False
) -> TerminalAnswer:
    """One that is under way is joined, since two would write the same credentials."""
    agent = find_agent(name)
    arguments = agent.protocol.sign_in_with_code if with_code else ()
    if with_code and not arguments:
        words = _("%(agent)s has only one way to sign in.") % {"agent": agent.label}
        raise BadInput("no_sign_in_with_code", words)
    if not (host := Host.objects.select_for_update(no_key=True).filter(id=host_id).first()):
        raise NotFound(_("There is no such host."))
    require_worker(host)
    if earlier := sign_in_of(name, host_id):
        if earlier.state != TerminalState.ENDED:
            return record(asked, serialize_terminal(earlier))
        remove_terminal(earlier)
    terminal = add_terminal(
        host_id=host_id, kind=TerminalKind.SIGN_IN, name=name, command=shlex.join(arguments)
    )
    return record(asked, serialize_terminal(terminal))


@transaction.atomic
def signed_in(terminal: Terminal) -> None:
    """Only a fresh process sees a new sign-in."""
    chats = Chat.objects.filter(agent=terminal.name, worktree__repository__host=terminal.host_id)
    outdate_providers(chats)
