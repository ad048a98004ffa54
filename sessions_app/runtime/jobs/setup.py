"""Running the repository's setup command in a worktree."""

from contextlib import closing
from pathlib import Path

from django.utils.translation import gettext as _

from sessions_app.actions import jobs
from sessions_app.actions.worktrees.ports import port_variables
from sessions_app.models import Worktree
from sessions_app.processes import launcher
from sessions_app.processes.scripts import strict
from sessions_app.rules.refusals import Refusal
from sessions_app.runtime.jobs.removal import put_back_after_setup
from sessions_app.runtime.jobs.work import Work

SHOWN_EVERY = 0.2  # seconds


def setup_command(work: Work, worktree: Worktree, script: str) -> launcher.Command:
    environment = {**work.context.environment, "ORCA_MAIN_CHECKOUT": worktree.repository.path}
    environment |= port_variables(worktree)
    return launcher.Command(strict(script), Path(worktree.path), environment, work.mark)


def set_up(work: Work) -> None:
    context, job = work.context, work.job
    stopped = Refusal("setup_cancelled", _("The setup command was stopped."))
    if job.cancelled:  # by a removal that came while it waited
        raise stopped
    command = setup_command(work, work.worktree, work["command"])

    def should_stop(_pid: int) -> bool:
        cancelled = jobs.show_output(job, output.tail())
        work.pause(0)
        return cancelled

    with closing(launcher.Output(context.redact)) as output:
        grace = context.timings.sigterm_grace
        status = launcher.run(command, output, output, should_stop, every=SHOWN_EVERY, grace=grace)
        jobs.show_output(job, output.tail())
    put_back_after_setup(work)
    if status is None:
        raise stopped
    if status:
        raise Refusal(
            "setup_failed", _("The setup command ended with status %(n)d.") % {"n": status}
        )
