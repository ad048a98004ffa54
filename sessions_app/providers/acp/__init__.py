"""Any agent that speaks the Agent Client Protocol, version 1."""

from sessions_app.providers.acp.adapter import AcpAdapter
from sessions_app.providers.acp.opencode_moving import move
from sessions_app.providers.acp.sandbox import sandbox_needs
from sessions_app.providers.contract import AgentProtocol, Launch

PROTOCOL_ARGUMENTS = ("acp", "--acp", "--experimental-acp")
# By program. Any other asks how to sign in when it is run in a terminal.
SIGN_IN_ARGUMENTS = {"opencode": ["auth", "login"]}


def sign_in_command(launch: Launch) -> list[str]:
    interactive = [word for word in launch.command if word not in PROTOCOL_ARGUMENTS]
    return interactive + SIGN_IN_ARGUMENTS.get(launch.program.name, [])


ACP = AgentProtocol(
    name="acp",
    label="Agent Client Protocol",
    adapter=AcpAdapter,
    sign_in_command=sign_in_command,
    sandbox_needs=sandbox_needs,
    move=move,
    first_start_alone=True,
)
