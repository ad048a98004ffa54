"""Copying what each `!command` prints from its terminal into its chat."""

import asyncio
from contextlib import suppress

from orca_web.platform.text import redact, secrets_in, storable
from sessions_app.actions.chats.shell_commands import store_output
from sessions_app.models import all_agents
from sessions_app.queries.shell_commands import commands_running_on
from sessions_app.rules.refusals import NotFound
from sessions_app.rules.shell_commands import LONGEST_OUTPUT, end_of
from sessions_app.rules.terminals import TerminalState
from sessions_app.runtime.context import Context


async def copy_output(context: Context) -> bool:
    """Returns whether any command was running."""
    commands = await context.db(commands_running_on, context.host_id)
    for command in commands:
        # Known before the text is read, so that an ended command's text is whole.
        ended = command.terminal is None or command.terminal.state == TerminalState.ENDED
        agents = await context.db(all_agents)
        secrets = [secret for agent in agents.values() for secret in agent.secrets]
        output = await asyncio.to_thread(_read, context, command.id.hex, secrets)
        if ended or end_of(output, LONGEST_OUTPUT) not in ("", command.item.data["output"]):
            with suppress(NotFound):
                await context.db(store_output, command, output, ended=ended)
    return bool(commands)


def _read(context: Context, session: str, secrets: list[str]) -> str:
    if not context.tmux.socket.exists():  # it may not even be installed
        return ""
    secrets += secrets_in(context.config.user_environment)
    return storable(redact(context.tmux.text_of(session), secrets))
