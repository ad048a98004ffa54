"""`orca-web doctor`: runs every check, and says how to mend each one that fails."""

import textwrap
from argparse import Namespace
from collections.abc import Callable
from functools import partial

from orca_web.cli.agents import locate_agent
from orca_web.cli.checks import check_data_folder, check_git, check_running_redis
from orca_web.cli.database import (
    database_address,
    needs_migration,
    reaching_database,
    set_up_django,
)
from orca_web.cli.problems import Problem
from orca_web.cli.redis_server import find_redis
from orca_web.config import Config
from sessions_app.providers.contract import Agent
from sessions_app.providers.registry import AGENTS


def run(config: Config, arguments: Namespace) -> int:
    checks: dict[str, Callable[[], str]] = {
        "git": check_git,
        "Data folder": partial(check_data_folder, config),
        "Redis": partial(check_running_redis, config) if config.redis_url else find_redis,
        "Database": partial(_check_database, config),
        **{agent.label: partial(_check_agent, config, agent) for agent in AGENTS.values()},
    }
    passed = [_report(name, check) for name, check in checks.items()]
    return 0 if all(passed) else 1


def _report(name: str, check: Callable[[], str]) -> bool:
    try:
        print(f"ok    {name}: {check()}", flush=True)
    except Problem as problem:
        print("FAIL  " + textwrap.indent(f"{name}: {problem}", " " * 6).lstrip(), flush=True)
        return False
    return True


def _check_database(config: Config) -> str:
    set_up_django(config)
    with reaching_database(config):
        note = " (`orca-web serve` will migrate it)" if needs_migration() else ""
    return database_address(config) + note


def _check_agent(config: Config, agent: Agent) -> str:
    program, environment = locate_agent(config, agent)
    if not agent.is_signed_in(program, environment):
        raise Problem(f"{program} is not signed in. Run: orca-web login {agent.name}")
    return f"{program}, signed in"
