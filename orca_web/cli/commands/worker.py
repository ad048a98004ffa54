"""`orca-web worker`: one Celery worker, with the runtime that owns agents."""

import gc
import os
import sys
from argparse import Namespace
from pathlib import Path

from django.core.management import call_command

from orca_web.cli.checks import check_git, check_running_redis
from orca_web.cli.database import check_migrated, reaching_database, set_up_django, settle_in
from orca_web.cli.parts import wait_for_release
from orca_web.platform.config import Config
from orca_web.platform.database import needs_migration
from orca_web.platform.sqlite.base import go_first


def run(config: Config, arguments: Namespace) -> int:
    set_up_django(config)
    if arguments.prepare:
        _prepare(config)
    from sessions_app.tasks import run_worker

    settle_in()
    if arguments.supervised:
        wait_for_release()
    else:
        check_git()
        check_running_redis(config)
        check_migrated(config)
    go_first()
    return run_worker()


def _prepare(config: Config) -> None:
    """For `serve`. The worker does it, since the web process has twice as much code to load."""
    from orca_web.access.tokens import ensure_first_user, ensure_terminal_token

    with reaching_database(config):
        if needs_migration():  # even with nothing to do, migrate is slow
            call_command("migrate", interactive=False, verbosity=0)
            gc.collect()  # its models, before `settle_in` keeps them for good
        ensure_terminal_token()
        print(ensure_first_user(), flush=True)
    with Path(os.devnull).open("w") as nowhere:  # serve reads no further
        os.dup2(nowhere.fileno(), sys.stdout.fileno())
