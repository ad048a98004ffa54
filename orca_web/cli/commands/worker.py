"""`orca-web worker`: one Celery worker, with the runtime that owns agents."""

from argparse import Namespace

from orca_web.cli.checks import check_git, check_running_redis
from orca_web.cli.database import check_migrated, set_up_django, settle_in
from orca_web.cli.parts import wait_for_release
from orca_web.platform.config import Config
from orca_web.platform.sqlite.base import go_first


def run(config: Config, arguments: Namespace) -> int:
    set_up_django(config)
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
