from uuid import UUID

from django.http import HttpRequest
from ninja import Field, Router

from sessions_app.access import Need, requires
from sessions_app.actions.chats import shell_commands
from sessions_app.actions.chats.elements import Element, not_with_a_command
from sessions_app.queries.shell_commands import CommandAnswer, find_command, serialize_command
from sessions_app.web.api.bodies import NO_BODY, Change
from sessions_app.web.api.messages import NewMessage

router = Router(tags=["commands"])


class NewCommand(NewMessage):
    text: str = Field(description='For the shell, without the "!".')
    attachments: list[UUID] = Field([], description="Any is refused.")
    elements: list[Element] = Field([], description="Any is refused.")


@router.post("/chats/{chat_id}/commands", response=CommandAnswer)
@requires(Need.OPERATE)
def run_command(request: HttpRequest, chat_id: UUID, body: NewCommand) -> CommandAnswer:
    """Answers before it has run. Its output goes to the agent with the chat's next message."""
    if body.elements:
        raise not_with_a_command()
    requester = body.requester(request)
    return shell_commands.run_command(
        requester, chat_id, body.text, body.attachments, epoch=body.epoch, viewing=body.viewing
    )


@router.get("/commands/{command_id}", response=CommandAnswer)
@requires(Need.VIEW)
def read_command(request: HttpRequest, command_id: UUID) -> CommandAnswer:
    return serialize_command(find_command(command_id))


@router.post("/commands/{command_id}/stop", response=CommandAnswer)
@requires(Need.OPERATE)
def stop_command(request: HttpRequest, command_id: UUID, body: Change = NO_BODY) -> CommandAnswer:
    """Answers before it has ended."""
    return shell_commands.stop_command(body.requester(request), command_id)


@router.post("/commands/{command_id}/leave-out", response=CommandAnswer)
@requires(Need.OPERATE)
def leave_command_out(
    request: HttpRequest, command_id: UUID, body: Change = NO_BODY
) -> CommandAnswer:
    """Keep it from the agent."""
    return shell_commands.leave_command_out(body.requester(request), command_id)
