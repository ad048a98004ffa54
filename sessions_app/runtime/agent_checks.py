"""Whether an agent is installed and signed in on this host."""

import asyncio
import tempfile
import threading
import time
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from pathlib import Path
from uuid import uuid4

from orca_web.config import Config
from sessions_app.providers.agents import Agent, AgentMissing
from sessions_app.providers.contract import Launch, Output, Write
from sessions_app.providers.environment import without_ours
from sessions_app.providers.events import Ready, StartRefused
from sessions_app.rules.agents import Standing, State
from sessions_app.rules.text import redact, secrets_in
from sessions_app.runtime import first_starts
from sessions_app.runtime.process import Exit, Frame, Process

HANDSHAKE_SECONDS = 60
ANSWER_WITHIN = 1  # seconds, since wakes share the caller's pool
# Asking starts the agent's program. A "no" is kept briefly, as the user may be signing in now.
READY_FOR, UNREADY_FOR = 900, 3


@dataclass
class _Check:
    agent: Agent
    standing: Future[Standing] = field(default_factory=Future)
    expires_at: float = float("inf")


_lock = threading.Lock()
_latest: dict[str, _Check] = {}


def standing_soon(agent: Agent, config: Config, mark: str) -> Standing:
    """The state is `checking` while the agent is still being asked."""

    def find_out(check: _Check) -> None:
        found = Standing(State.FAILED, "Orca met a fault of its own while it checked.")
        try:
            found = standing_of(agent, config, mark)
        finally:
            trusted_for = READY_FOR if found.state is State.READY else UNREADY_FOR
            check.expires_at = time.monotonic() + trusted_for
            check.standing.set_result(found)

    with _lock:
        check = _latest.get(agent.name)
        if not check or check.agent != agent or time.monotonic() > check.expires_at:
            check = _latest[agent.name] = _Check(agent)
            threading.Thread(target=find_out, args=[check], daemon=True).start()
    done, _ = wait([check.standing], ANSWER_WITHIN)
    return check.standing.result() if done else Standing(State.CHECKING)


def standing_of(agent: Agent, config: Config, mark: str = "AGENT_CHECK_") -> Standing:
    with tempfile.TemporaryDirectory(prefix="orca-check-", ignore_cleanup_errors=True) as folder:
        inherited = without_ours(config.user_environment)
        try:
            launch = agent.launch(config.agent_paths, inherited, Path(folder))
        except AgentMissing as missing:
            return Standing(State.MISSING, str(missing))
        if is_signed_in := agent.protocol.is_signed_in:
            found = Standing(State.READY if is_signed_in(launch) else State.SIGNED_OUT)
        else:
            found = _start_once(agent, launch, mark + uuid4().hex[:12])
    cause = redact(found.cause, [*secrets_in(inherited), *agent.secrets])[-500:]
    return Standing(found.state, cause, str(launch.program))


def _start_once(agent: Agent, launch: Launch, mark: str) -> Standing:
    while not first_starts.may_begin(agent, launch):
        time.sleep(0.1)
    try:
        found = asyncio.run(_shake_hands(agent, launch, mark))
    except OSError as error:
        found = Standing(State.FAILED, str(error))
    first_starts.end(agent, launch, ready=found.state is State.READY)
    return found


async def _shake_hands(agent: Agent, launch: Launch, mark: str) -> Standing:
    adapter = agent.protocol.adapter(launch)
    found: asyncio.Future[Standing] = asyncio.Future()
    exited = asyncio.Event()

    def conclude(state: State, cause: str = "") -> None:
        if not found.done():
            found.set_result(Standing(state, cause))

    def carry_out(outputs: list[Output]) -> None:
        for output in outputs:
            match output:
                case Write():
                    process.write(output.frame)
                case Ready():
                    conclude(State.READY)
                case StartRefused(failure):
                    signed_out = failure.code == "signed_out"
                    conclude(State.SIGNED_OUT if signed_out else State.FAILED, failure.message)

    async def deliver(arrival: Frame | Exit) -> None:
        if isinstance(arrival, Exit):
            conclude(State.FAILED, f"{arrival.stderr.strip()} ({arrival.how})".lstrip())
            exited.set()
        else:
            carry_out(adapter.receive(arrival))

    process = Process(mark, deliver)
    await process.spawn(adapter.command(), launch.folder, adapter.environment())
    carry_out(adapter.open())
    await asyncio.wait([found], timeout=HANDSHAKE_SECONDS)
    conclude(State.FAILED, f"It did not answer within {HANDSHAKE_SECONDS} seconds.")
    await process.end(end_of_input_grace=1, sigterm_grace=1)
    await exited.wait()
    return found.result()
