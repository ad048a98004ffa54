from uuid import UUID

from typing_extensions import TypedDict

from orca_web.platform.english import _
from sessions_app.models import ShellCommand
from sessions_app.rules.refusals import NotFound


class CommandAnswer(TypedDict):
    id: str
    chat: str
    seq: int  # of its item
    text: str
    state: str
    output: str
    exit_status: int | None
    error: str
    terminal: str | None
    sent: bool
    left_out: bool


def find_command(command_id: UUID) -> ShellCommand:
    found = ShellCommand.objects.select_related("item", "terminal").filter(id=command_id)
    if command := found.first():
        return command
    raise NotFound(_("There is no such command."))


def commands_running_on(host_id: UUID) -> list[ShellCommand]:
    running = ShellCommand.objects.running().filter(chat__worktree__repository__host=host_id)
    return list(running.select_related("item", "terminal"))


def serialize_command(command: ShellCommand) -> CommandAnswer:
    item = command.item
    return {
        "id": str(command.id),
        "chat": str(command.chat_id),
        "seq": item.seq,
        "text": item.text,
        "state": item.state,
        "output": item.data["output"],
        "exit_status": item.data["exit_code"],
        "error": item.data["error"],
        "terminal": str(command.terminal_id) if command.terminal_id else None,
        "sent": command.was_sent,
        "left_out": command.left_out,
    }
