"""Running the repository's setup command in a worktree."""

import os
import subprocess
import tempfile
from typing import IO

from django.utils.translation import gettext as _

from sessions_app.actions import jobs
from sessions_app.actions.leases import worker_mark
from sessions_app.rules.refusals import Refusal
from sessions_app.rules.text import storable
from sessions_app.runtime.jobs.removal import put_back_after_setup
from sessions_app.runtime.jobs.work import Work
from sessions_app.runtime.process_tree import Root, end_tree
from sessions_app.runtime.scripts import strict

BYTES_KEPT = 20_000  # of the end of its output
SHOWN_EVERY = 0.2  # seconds


def set_up(work: Work) -> None:
    context, job = work.context, work.job
    stopped = Refusal("setup_cancelled", _("The setup command was stopped."))
    if job.cancelled:  # by a removal that came while it waited
        raise stopped
    mark = worker_mark(context.worker_id) + job.id.hex
    given = {"ORCA_MAIN_CHECKOUT": work.worktree.repository.path, mark: "1"}
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(
            strict(work["command"]),
            cwd=work.worktree.path,
            env={**context.environment, **given},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        root = Root.of(process.pid)
        try:
            while True:
                status = process.poll()
                cancelled = jobs.show_output(job, context.redact(_tail(output)))
                if cancelled or status is not None:
                    break
                work.pause(SHOWN_EVERY)
        finally:
            end_tree(mark, [root], context.timings.sigterm_grace)
            process.wait()
    put_back_after_setup(work)
    if status is None:
        raise stopped
    if status:
        raise Refusal(
            "setup_failed", _("The setup command ended with status %(n)d.") % {"n": status}
        )
    jobs.finish(job)


def _tail(output: IO[bytes]) -> str:
    start = max(os.fstat(output.fileno()).st_size - BYTES_KEPT, 0)
    text = os.pread(output.fileno(), BYTES_KEPT, start).decode(errors="replace")
    # The cut could leave half a secret, which nothing would match.
    return storable(text.partition("\n")[2] if start else text)
