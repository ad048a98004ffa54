"""The agents that a worker would know."""

from django.db import connection

from orca_web.cli.database import reaching_database, set_up_django
from orca_web.platform.config import Config
from sessions_app.providers.agents import Agent
from sessions_app.providers.registry import PRESETS


def known_agents(config: Config) -> dict[str, Agent]:
    """Before the first `serve` there are only the presets."""
    set_up_django(config)
    from sessions_app.models import AgentProfile, all_agents

    with reaching_database(config):
        migrated = AgentProfile._meta.db_table in connection.introspection.table_names()
        return all_agents() if migrated else PRESETS
