"""`orca-web backup`: the whole database, in one file."""

from argparse import Namespace
from pathlib import Path

from orca_web.cli.database import reaching_database, set_up_django
from orca_web.cli.errors import CommandFailed
from orca_web.platform.config import Config


def run(config: Config, arguments: Namespace) -> int:
    target = Path(arguments.file).expanduser().absolute()
    if target.exists():
        raise CommandFailed(f"{target} is already there. Name a new file.")
    if not (config.database_url or config.data.database.exists()):
        raise CommandFailed(
            f"There is no database in {config.data.path}. Set ORCA_DATABASE_URL or --data-dir."
        )
    set_up_django(config)
    from orca_web.backups import Unusable, back_up

    try:
        with reaching_database(config):
            back_up(target)
    except OSError as error:
        raise CommandFailed(f"Cannot write {target}: {error.strerror}.") from None
    except Unusable as error:
        raise CommandFailed(str(error)) from None
    print(f"Saved {target}. It holds every transcript, and the agent profiles' secrets.")
    return 0
