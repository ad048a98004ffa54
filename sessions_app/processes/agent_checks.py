"""Whether an agent is installed and signed in on this host."""

import tempfile
import threading
import time
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from pathlib import Path

from orca_web.platform.config import Config
from orca_web.platform.english import _
from orca_web.platform.environment import without_ours
from orca_web.platform.text import redact, secrets_in
from sessions_app.processes.handshake import start_once
from sessions_app.providers.agents import Agent, AgentMissing
from sessions_app.rules.agents import AgentState, AgentStatus

ANSWER_WITHIN = 1  # seconds, since wakes share the caller's pool
# Asking starts the agent's program. A "no" is kept briefly, as the user may be signing in now.
READY_FOR, UNREADY_FOR = 900, 3


@dataclass
class _Check:
    agent: Agent
    after: object
    standing: Future[AgentStatus] = field(default_factory=Future)
    expires_at: float = float("inf")


_lock = threading.Lock()
_latest: dict[str, _Check] = {}


def standing_soon(agent: Agent, config: Config, mark: str, after: object = None) -> AgentStatus:
    """The state is `checking` while the agent is still being asked.

    An earlier answer is used only if it was found `after` the same sign-in.
    """

    def find_out(check: _Check) -> None:
        found = AgentStatus(AgentState.FAILED, _("Orca met a fault of its own while it checked."))
        try:
            found = standing_of(agent, config, mark)
        finally:
            trusted_for = READY_FOR if found.state is AgentState.READY else UNREADY_FOR
            check.expires_at = time.monotonic() + trusted_for
            check.standing.set_result(found)

    with _lock:
        check = _latest.get(agent.name)
        is_same = check and (check.agent, check.after) == (agent, after)
        if not (check and is_same) or time.monotonic() > check.expires_at:
            check = _latest[agent.name] = _Check(agent, after)
            threading.Thread(target=find_out, args=[check], daemon=True).start()
    done, _pending = wait([check.standing], ANSWER_WITHIN)
    return check.standing.result() if done else AgentStatus(AgentState.CHECKING)


def standing_of(agent: Agent, config: Config, mark: str = "AGENT_CHECK_") -> AgentStatus:
    with tempfile.TemporaryDirectory(prefix="orca-check-", ignore_cleanup_errors=True) as folder:
        inherited = without_ours(config.user_environment)
        try:
            program = agent.program(config.agent_paths, inherited, doubting=True)
            launch = agent.launch(config.agent_paths, inherited, Path(folder))
        except AgentMissing as missing:
            return AgentStatus(AgentState.MISSING, str(missing))
        if is_signed_in := agent.protocol.is_signed_in:
            found = AgentStatus(AgentState.READY if is_signed_in(launch) else AgentState.SIGNED_OUT)
        else:
            found, _conversation = start_once(agent, launch, mark)
    cause = redact(found.cause, [*secrets_in(inherited), *agent.secrets])[-500:]
    if found.state is AgentState.READY:
        cause = program.remark
    return AgentStatus(found.state, cause, str(launch.program))
