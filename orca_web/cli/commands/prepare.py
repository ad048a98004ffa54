"""The part of `serve`'s start that needs Django: migrate, then print the first user's token."""

from argparse import Namespace

from django.core.management import call_command

from orca_web.cli.database import needs_migration, reaching_database, set_up_django
from orca_web.config import Config


def run(config: Config, arguments: Namespace) -> int:
    set_up_django(config)
    from orca_web.access.tokens import ensure_first_user, ensure_terminal_token

    with reaching_database(config):
        if needs_migration():  # even with nothing to do, migrate is slow
            call_command("migrate", interactive=False, verbosity=0)
        ensure_terminal_token()
        print(ensure_first_user())
    return 0
