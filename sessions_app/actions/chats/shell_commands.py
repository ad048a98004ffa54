"""Running a `!command` in a terminal of its own, and keeping what it prints in the transcript."""

from collections.abc import Sequence
from http import HTTPStatus
from uuid import UUID

from django.utils import timezone

from orca_web.platform.english import _
from orca_web.platform.text import redact, storable
from sessions_app import job_kinds
from sessions_app.actions import terminals
from sessions_app.actions.chats.command_context import leave_out
from sessions_app.actions.chats.journal import add_item, save_item
from sessions_app.actions.chats.messages import require_as_seen, require_open
from sessions_app.actions.ledger import operation, record
from sessions_app.actions.transaction import call_worker, changing
from sessions_app.actions.worktrees.diff_stats import measure_soon
from sessions_app.models import Chat, FullText, Item, Operation, ShellCommand, Terminal, job_holding
from sessions_app.queries.hosts import require_worker
from sessions_app.queries.shell_commands import CommandAnswer, find_command, serialize_command
from sessions_app.rules.messages import title_from
from sessions_app.rules.refusals import BadInput, Refusal
from sessions_app.rules.shell_commands import LONGEST_COMMAND, LONGEST_OUTPUT, MOST_RUNNING, end_of
from sessions_app.rules.terminals import TerminalKind

LONGEST_TAB = 20  # characters


@operation
def run_command(
    asked: Operation,
    chat_id: UUID,
    text: str,
    attachment_ids: Sequence[UUID] = (),
    *,
    epoch: int | None = None,
    viewing: UUID | None = None,
) -> CommandAnswer:
    text = _checked(text, attachment_ids)
    with changing(chat_id) as chat:
        require_as_seen(chat, epoch, viewing)
        _require_ready(chat)
        shown = redact(text, [])
        terminal = terminals.add_terminal(
            host_id=chat.worktree.repository.host_id,
            worktree=chat.worktree,
            kind=TerminalKind.COMMAND,
            name=title_from(shown, LONGEST_TAB),
            command=text,
            confined=terminals.must_be_confined(asked.user, chat.worktree),
        )
        data: dict[str, object] = {"op_id": asked.op_id, "author": str(asked.user), "output": ""}
        data |= {"is_clipped": False, "exit_code": None, "error": ""}
        item = add_item(chat, Item.Kind.COMMAND, state=Item.State.OPEN, text=shown, data=data)
        command = chat.commands.create(id=terminal.id, item=item, terminal=terminal)
        chat.last_activity_at = timezone.now()
        return record(asked, serialize_command(command), chat)


@operation
def stop_command(asked: Operation, command_id: UUID) -> CommandAnswer:
    with changing(find_command(command_id).chat_id) as chat:
        command = find_command(command_id)
        if command.terminal:
            terminals.add_terminal_job(job_kinds.STOP_TERMINAL, command.terminal)
        return record(asked, serialize_command(command), chat)


@operation
def leave_command_out(asked: Operation, command_id: UUID) -> CommandAnswer:
    with changing(find_command(command_id).chat_id) as chat:
        if find_command(command_id).was_sent:
            raise Refusal("already_sent", _("The agent already has this command's output."))
        leave_out(chat, chat.commands.filter(id=command_id))
        return record(asked, serialize_command(find_command(command_id)), chat)


def store_output(command: ShellCommand, output: str, *, ended: bool) -> None:
    """An empty output keeps what was last seen, since its terminal may be gone."""
    with changing(command.chat_id) as chat:
        if not (item := chat.items.filter(command=command, state=Item.State.OPEN).first()):
            return
        if output:
            item.data["output"] = end_of(output, LONGEST_OUTPUT)
            item.data["is_clipped"] = item.data["output"] != output
        if ended:
            _end(chat, item, Terminal.objects.filter(id=command.id).first(), output)
        save_item(chat, item)


def _end(chat: Chat, item: Item, terminal: Terminal | None, output: str) -> None:
    if output and item.data["is_clipped"]:
        FullText.objects.create(item=item, field="output", text=output)
        item.data["clipped"] = ["output"]
    status, error = (terminal.exit_status, terminal.error) if terminal else (None, "")
    item.data |= {"exit_code": status, "error": error}
    if status or error:
        item.state = Item.State.FAILED
    else:
        item.state = Item.State.INTERRUPTED if status is None else Item.State.DONE
    if terminal:
        terminals.remove_terminal(terminal)
    measure_soon(chat.worktree)
    if chat.messages.due().exists():
        call_worker(chat)


def _checked(text: str, attachment_ids: Sequence[UUID]) -> str:
    if len(text) > LONGEST_COMMAND:
        words = _("A command holds up to %(limit)s characters.") % {"limit": f"{LONGEST_COMMAND:,}"}
        raise Refusal("command_too_long", words, HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
    if not text.strip():
        raise BadInput("command_empty", _("The command is empty."))
    if storable(text) != text:
        raise BadInput("bad_text", _("A command cannot hold NUL characters or broken Unicode."))
    if attachment_ids:
        words = _("A command takes no attachments. Remove them, or begin with a space to send it.")
        raise BadInput("command_with_attachments", words)
    return text.strip()


def _require_ready(chat: Chat) -> None:
    """It runs now or never, since the user may not want it by the time that it could."""
    require_open(chat)
    require_worker(chat.worktree.repository.host)
    if (job := job_holding(chat)) and job.kind != job_kinds.SETUP:
        reason = {"reason": job_kinds.KINDS[job.kind].waiting}
        raise Refusal("worktree_busy", _("The command was not run. %(reason)s") % reason)
    if chat.commands.running().count() >= MOST_RUNNING:
        words = _("A chat can run %(limit)d commands at once. Stop one first.")
        raise Refusal("too_many_commands", words % {"limit": MOST_RUNNING})
