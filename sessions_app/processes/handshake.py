"""Starting an agent for its handshake alone, and ending it again."""

import asyncio
import time
from collections.abc import Callable
from uuid import uuid4

from orca_web.platform.english import _
from sessions_app.processes import first_starts
from sessions_app.processes.launcher import Command
from sessions_app.processes.provider_process import Exit, Frame, ProviderProcess
from sessions_app.providers.agents import Agent
from sessions_app.providers.contract import Adapter, Errand, Launch, Output, Write
from sessions_app.providers.events import ConversationKnown, Ready, StartRefused
from sessions_app.rules.agents import AgentState, AgentStatus

HANDSHAKE_SECONDS = 60

Confining = Callable[[Launch, Command], Command]


def start_once(
    agent: Agent, launch: Launch, mark: str, confined: Confining | None = None
) -> tuple[AgentStatus, str]:
    """Also returns the id of the conversation that it opened."""
    while not first_starts.may_begin(agent, launch, launch.sandbox_home):
        time.sleep(0.1)
    try:
        agent.protocol.prepare(launch)
        adapter, mark = agent.protocol.adapter(launch), mark + uuid4().hex[:12]
        command = Command(adapter.command(), launch.folder, adapter.environment(), mark)
        command = confined(launch, command) if confined else command
        found, conversation = asyncio.run(_shake_hands(adapter, command))
    except OSError as error:
        found, conversation = AgentStatus(AgentState.FAILED, str(error)), ""
    first_starts.end(agent, launch, launch.sandbox_home, ready=found.state is AgentState.READY)
    return found, conversation


async def _shake_hands(adapter: Adapter, command: Command) -> tuple[AgentStatus, str]:
    found: asyncio.Future[AgentStatus] = asyncio.Future()
    exited, conversations = asyncio.Event(), [""]

    def conclude(state: AgentState, cause: str = "") -> None:
        if not found.done():
            found.set_result(AgentStatus(state, cause))

    def carry_out(outputs: list[Output]) -> None:
        for output in outputs:
            match output:
                case Write():
                    process.write(output.frame)
                case Errand():
                    process.run_errand(output.do)
                case ConversationKnown():
                    conversations.append(output.conversation_id)
                case Ready():
                    conclude(AgentState.READY)
                case StartRefused(failure):
                    signed_out = failure.code == "signed_out"
                    conclude(
                        AgentState.SIGNED_OUT if signed_out else AgentState.FAILED, failure.message
                    )

    async def deliver(arrival: Frame | Exit) -> None:
        if isinstance(arrival, Exit):
            conclude(AgentState.FAILED, f"{arrival.stderr.strip()} ({arrival.how})".lstrip())
            exited.set()
        else:
            carry_out(adapter.receive(arrival))

    process = ProviderProcess(deliver)
    await process.spawn(command)
    carry_out(adapter.open())
    await asyncio.wait([found], timeout=HANDSHAKE_SECONDS)
    conclude(
        AgentState.FAILED,
        _("It did not answer within %(seconds)s seconds.") % {"seconds": HANDSHAKE_SECONDS},
    )
    await process.end(end_of_input_grace=1, sigterm_grace=1)
    await exited.wait()
    return found.result(), conversations[-1]
