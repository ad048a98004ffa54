import os
import sys

from celery import Celery, signals

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "orca_web.settings")

_path = sys.path.copy()
app = Celery("orca")
sys.path[:] = _path  # Celery put the current folder first, where the user's own modules may be
app.config_from_object("django.conf:settings", namespace="CELERY")
app.set_default()  # for `current_app`, in every thread


@signals.celeryd_init.connect
def refuse_a_bare_worker(**_: object) -> None:
    if "worker_mark" not in app.conf:
        sys.exit(
            "Celery's own worker would run no agents. Run `orca-web serve` for all of Orca, "
            "or `orca-web worker` for a worker alone."
        )
