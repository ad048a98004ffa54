"""Running the repository's setup command in a worktree."""

import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from orca_web.platform.english import _
from sessions_app.actions import jobs
from sessions_app.actions.worktrees.ports import port_variables
from sessions_app.git.placeholders import NAMES
from sessions_app.models import Worktree
from sessions_app.processes import launcher
from sessions_app.processes.scripts import strict
from sessions_app.rules.refusals import Refusal
from sessions_app.rules.sandbox import Mount
from sessions_app.runtime.jobs.removal import put_back_after_setup
from sessions_app.runtime.jobs.work import Work
from sessions_app.runtime.sandbox.confining import confine
from sessions_app.runtime.sandbox.folders import SandboxFolder
from sessions_app.runtime.sandbox.main_checkout import (
    PLACE,
    explanation,
    mounts_showing,
    why_hidden,
)

SHOWN_EVERY = 0.2  # seconds


def setup_command(
    work: Work, worktree: Worktree, script: str, main_checkout: Sequence[Mount] = ()
) -> launcher.Command:
    """If the worktree is confined, `main_checkout` is what shows as that."""
    environment = {**work.context.environment, "ORCA_MAIN_CHECKOUT": worktree.repository.path}
    environment |= port_variables(worktree)
    command = launcher.Command(strict(script), Path(worktree.path), environment, work.mark)
    if not worktree.is_confined:
        return command
    place = {"ORCA_MAIN_CHECKOUT": str(PLACE)}
    return confine(work.context, worktree, command, mounts=main_checkout, variables=place)


def _wrote_to_settings(printed: str) -> bool:
    refused = [line for line in printed.splitlines() if "read-only file system" in line.lower()]
    return any(name in line for line in refused for name in NAMES)


def set_up(work: Work) -> None:
    context, job = work.context, work.job
    stopped = Refusal("setup_cancelled", _("The setup command was stopped."))
    if job.cancelled:  # by a removal that came while it waited
        raise stopped
    worktree, shown, hidden = work.worktree, [], ""
    if worktree.is_confined and not (hidden := why_hidden(job)):
        blanks = SandboxFolder.of(context.config, worktree.id).path / "blanks"
        shown = mounts_showing(worktree, context.config, blanks)
    command = setup_command(work, worktree, work["command"], shown)

    def should_stop(_pid: int) -> bool:
        cancelled = jobs.show_output(job, output.tail())
        work.pause(0)
        return cancelled

    began = time.monotonic()
    with closing(launcher.Output(context.redact)) as output:
        grace = context.timings.sigterm_grace
        status = launcher.run(command, output, output, should_stop, every=SHOWN_EVERY, grace=grace)
        jobs.show_output(job, printed := output.tail())
    put_back_after_setup(work)
    if status is None:
        raise stopped
    if status:
        words = _("The setup command ended with status %(n)d.") % {"n": status}
        if hidden and ("ORCA_MAIN_CHECKOUT" in work["command"] or str(PLACE) in printed):
            words += f" {explanation(hidden)}"
        if worktree.is_confined and _wrote_to_settings(printed):
            words += " " + _(
                "In the sandbox it cannot change the agents' settings, such as .claude. "
                "Name those files in .worktreeinclude, and Orca copies them."
            )
        raise Refusal("setup_failed", words + context.networks.refusals(worktree.id, began))
