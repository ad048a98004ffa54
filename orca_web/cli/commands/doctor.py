"""`orca-web doctor`: runs every check, and says how to mend each one that fails."""

import textwrap
from argparse import Namespace
from collections.abc import Callable
from functools import partial

from orca_web.cli.agents import known_agents
from orca_web.cli.checks import check_data_folder, check_git, check_running_redis
from orca_web.cli.database import database_address, reaching_database, set_up_django
from orca_web.cli.errors import CommandFailed
from orca_web.cli.redis_server import find_redis
from orca_web.platform.config import Config
from orca_web.platform.database import needs_migration
from sessions_app.processes.agent_checks import standing_of
from sessions_app.processes.sandbox import sandbox_trouble
from sessions_app.processes.sandbox_trial import loopback_trouble
from sessions_app.processes.tmux import tmux_trouble
from sessions_app.providers.agents import Agent
from sessions_app.providers.registry import PRESETS
from sessions_app.rules.agents import AgentState, AgentStatus


def run(config: Config, arguments: Namespace) -> int:
    checks: dict[str, Callable[[], str]] = {
        "git": check_git,
        "Data folder": partial(check_data_folder, config),
        "Redis": partial(check_running_redis, config) if config.redis_url else find_redis,
        "Database": partial(_check_database, config),
    }
    passed = [_report(name, check) for name, check in checks.items()]
    agents = known_agents(config) if all(passed) else PRESETS
    standings = {agent: standing_of(agent, config) for agent in agents.values()}
    has_an_agent = any(standing.state is AgentState.READY for standing in standings.values())
    for agent, standing in standings.items():
        # Nobody needs every preset, so one that was never set up is no fault.
        set_up = agent != PRESETS.get(agent.name) or config.agent_paths.get(agent.protocol.name)
        optional = not set_up and (has_an_agent or standing.state is AgentState.MISSING)
        passed.append(_report(agent.label, partial(_check_agent, agent, standing), optional))
    _report("Sandbox for checks", _check_sandbox, optional=True)
    _report("Sandbox mode", _check_sandbox_mode, optional=True)
    _report("Terminals and services", _check_tmux, optional=True)
    return 0 if all(passed) and has_an_agent else 1


def _report(name: str, check: Callable[[], str], optional: bool = False) -> bool:
    try:
        print(f"ok    {name}: {check()}", flush=True)
    except CommandFailed as problem:
        words = textwrap.indent(f"{name}: {problem}", " " * 6).lstrip()
        print(("--    " if optional else "FAIL  ") + words, flush=True)
        return optional
    return True


def _check_database(config: Config) -> str:
    set_up_django(config)
    with reaching_database(config):
        note = " (`orca-web serve` will migrate it)" if needs_migration() else ""
    return database_address(config) + note


def _check_sandbox() -> str:
    if trouble := sandbox_trouble():
        raise CommandFailed(trouble)
    return "bubblewrap"


def _check_sandbox_mode() -> str:
    if sandbox_trouble():
        raise CommandFailed("It needs the sandbox for checks.")
    if trouble := loopback_trouble():
        raise CommandFailed(trouble)
    return "bubblewrap and nsenter"


def _check_tmux() -> str:
    if trouble := tmux_trouble():
        raise CommandFailed(trouble)
    return "tmux"


def _check_agent(agent: Agent, standing: AgentStatus) -> str:
    match standing.state:
        case AgentState.READY:
            remark = f". {standing.cause}" if standing.cause else ""
            return f"{standing.program}, signed in{remark}"
        case AgentState.SIGNED_OUT:
            raise CommandFailed(
                f"{standing.program} is not signed in. Run: orca-web login {agent.name}"
            )
        case AgentState.FAILED:
            raise CommandFailed(f"{standing.program} did not start: {standing.cause}")
        case _:
            raise CommandFailed(standing.cause)
