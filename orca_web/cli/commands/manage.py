"""`orca-web manage`: Django's own commands, on Orca's settings."""

from argparse import Namespace

from django.core.management import execute_from_command_line

from orca_web.cli.database import reaching_database, set_up_django
from orca_web.platform.config import Config


def run(config: Config, arguments: Namespace) -> int:
    set_up_django(config)
    with reaching_database(config):
        execute_from_command_line(["orca-web manage", *arguments.words])
    return 0
