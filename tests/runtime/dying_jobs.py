"""For each line "JOB WORKER N", runs the job in a child that is killed at its Nth step."""

import os
import signal
import sys
from pathlib import Path
from uuid import UUID

import django

# A step is anything that could change a file, or a write to the database.
FILE_EVENTS = ("os.rename", "os.remove", "os.rmdir", "shutil.copyfile")
GIT_WRITES = {"update-ref", "update-index", "checkout-index", "commit-tree", "remove", "--delete"}


def run_until(job, worker, last_step):
    steps = iter(range(last_step))

    def step():
        if next(steps, None) is None:
            os.killpg(0, signal.SIGKILL)

    def before_query(execute, sql, *rest):
        if sql.startswith(("UPDATE", "INSERT")):
            step()
        return execute(sql, *rest)

    def audit(event, details):
        if event in FILE_EVENTS and Path(details[0]).name.startswith(("index", "orca-index")):
            return  # only our own scratch files
        if event in FILE_EVENTS or (event == "subprocess.Popen" and GIT_WRITES & set(details[1])):
            step()

    os.setsid()
    sys.addaudithook(audit)
    with connection.execute_wrapper(before_query):
        run_job(Context(settings.ORCA, worker_id=UUID(worker)), UUID(job))


if __name__ == "__main__":
    django.setup()
    from django.conf import settings
    from django.db import connection

    from sessions_app.runtime.context import Context
    from sessions_app.runtime.jobs.runner import run_job

    for line in sys.stdin:
        job, worker, last_step = line.split()
        if not (child := os.fork()):
            run_until(job, worker, int(last_step))
            os._exit(0)
        print("killed" if os.waitpid(child, 0)[1] == signal.SIGKILL else "ended", flush=True)
