"""`orca-web drain`: have this host's workers finish their turns and stop."""

import time
from argparse import Namespace
from uuid import UUID

from orca_web.cli.database import reaching_database, set_up_django
from orca_web.cli.errors import CommandFailed
from orca_web.platform.config import Config
from orca_web.platform.data_folder import try_lock

LOOK_EVERY = 0.1


def run(config: Config, arguments: Namespace) -> int:
    set_up_django(config)
    from sessions_app.actions.workers import drain
    from sessions_app.models import Worker

    # Only these fields, since the new version may be installed and not yet migrated.
    ours = Worker.objects.filter(host=config.data.host_id(), stopped_at=None).only("pid")
    with reaching_database(config):
        chosen = [
            worker
            for worker in ours
            if arguments.pid in (None, worker.pid) and _is_running(config, worker.id)
        ]
        for worker in chosen:
            drain(worker)
    if not chosen:
        which = f"with pid {arguments.pid} " if arguments.pid else ""
        raise CommandFailed(f"No worker {which}is running on the data folder {config.data.path}.")
    pids = ", ".join(str(worker.pid) for worker in chosen)
    print(f"Draining pid {pids}: waiting for turns to end.", flush=True)
    began = time.monotonic()
    while any(_is_running(config, worker.id) for worker in chosen):
        if arguments.timeout is not None and time.monotonic() - began > arguments.timeout:
            raise CommandFailed(
                f"Still draining after {arguments.timeout:g} s. The Fleet page shows what runs."
            )
        time.sleep(LOOK_EVERY)
    print("Drained.")
    return 0


def _is_running(config: Config, worker_id: UUID) -> bool:
    path = config.data.worker_lock(worker_id)
    if not path.exists():
        return False
    if lock := try_lock(path):
        lock.close()
    return not lock
