"""The kinds of work that a host does in the background.

To add one, write a handler that takes a `Work`, and `register` it. `job_queue.add_job` then
queues it, and the workers see to claiming, ordering, draining and recovery.
"""

from dataclasses import dataclass
from typing import Any, Literal

from orca_web.platform.english import _


@dataclass(frozen=True)
class JobKind:
    handler: str  # a dotted path, so that only a worker loads it
    # What the Changes panel calls it. Without one, neither the panel nor the API lists it.
    label: str = ""
    doing: str = ""  # beside its worktree in the sidebar
    # While it is open, no agent starts and no turn begins there. Messages say what they wait for.
    holds: Literal["worktree", "chat", ""] = ""
    waiting: str = ""
    # If its worker dies, the next one runs it again. Never for the user's own commands or hooks.
    resumable: bool = False
    stoppable: bool = False  # while it runs; the rest must not be left half done
    needs_folder: bool = True
    on_a_copy: bool = False  # so it need not take turns with what moves its branch
    on_failure: str = ""  # a dotted path, called with the job and the cause as the job fails
    kept: bool = True  # or else its row is deleted when it ends


KINDS: dict[str, JobKind] = {}


def register(name: str, handler: str, label: str = "", /, **traits: Any) -> str:
    KINDS[name] = JobKind(handler, label, **traits)
    return name


def holding(what: str) -> list[str]:
    return [name for name, kind in KINDS.items() if kind.holds == what]


IN = "sessions_app.runtime.jobs."
CREATING = {"holds": "worktree", "waiting": _("Waiting for the worktree to be created.")}
COPYING = {"holds": "chat", "waiting": _("Waiting for the earlier messages to be copied.")}

# fmt: off
CLONE = register("clone", IN + "checkouts.clone", resumable=True, stoppable=True)
CHECKOUT = register("checkout", IN + "checkouts.check_out", resumable=True, kept=False,
    on_failure="sessions_app.actions.worktrees.repositories.checkout_failed", **CREATING)
DIFF_STATS = register("diff_stats", IN + "diff_stats.measure", resumable=True, kept=False)
FETCH = register("fetch", IN + "remotes.fetch", resumable=True, kept=False)
CLEAN_UP = register("clean_up", IN + "cleaning.clean_up", resumable=True)
FETCH_NOW = register("fetch_now", IN + "remotes.fetch", resumable=True)  # kept for whoever asked
START_TERMINAL = register("start_terminal", IN + "terminals.start", resumable=True, kept=False,
    on_failure="sessions_app.actions.terminals.start_failed")
CLOSE_TERMINAL = register("close_terminal", IN + "terminals.close", resumable=True, kept=False)
AWAIT_SETUP = register("await_setup", IN + "services.await_setup", resumable=True, kept=False,
    on_failure="sessions_app.actions.terminals.start_failed")
STOP_TERMINAL = register("stop_terminal", IN + "terminals.stop", resumable=True, kept=False)
CONFINE = register("confine", IN + "services.confine_all", resumable=True, kept=False,
    needs_folder=False, holds="worktree", waiting=_("Waiting for services to enter the sandbox."))
TRUST = register("trust", IN + "trusting.unmark", resumable=True, kept=False)
STOP_SERVER = register("stop_server", IN + "services.stop_server", resumable=True, kept=False)
PULL = register("pull", IN + "remotes.pull")
SETUP = register("setup", IN + "setup.set_up", _("Set up %(name)s"), stoppable=True,
    doing=_("setting up…"), holds="worktree", waiting=_("Waiting for the setup command."))
COMMIT = register("commit", IN + "shipping.commit", _("Commit to %(branch)s"),
    stoppable=True, doing=_("committing…"))
DISCARD = register("discard", IN + "history.discard", _("Discard %(paths)s"))
RESTORE = register("restore", IN + "history.take_back", _("Bring back %(paths)s"), resumable=True)
SAVE_FILE = register("save_file", IN + "saving.save", resumable=True,
    on_failure="sessions_app.actions.worktrees.saving.forget_text")
UPDATE = register("update", IN + "shipping.update", _("Update %(branch)s from %(base)s"),
    stoppable=True, doing=_("updating…"))
BEGIN_MERGE = register("begin_merge", IN + "conflicts.begin", _("Merge %(base)s into %(branch)s"),
    doing=_("merging…"))
FINISH_MERGE = register("finish_merge", IN + "conflicts.conclude",
    _("Finish the merge in %(name)s"), doing=_("merging…"))
ABORT_MERGE = register("abort_merge", IN + "conflicts.abort", _("Abort the merge in %(name)s"))
PUSH = register("push", IN + "shipping.push", _("Push %(branch)s"),
    stoppable=True, doing=_("pushing…"))
RENAME = register("rename", IN + "renaming.rename", _("Rename %(branch)s"), resumable=True)
REMOVE = register("remove", IN + "removal.remove", _("Remove %(name)s"),
    resumable=True, needs_folder=False, doing=_("removing…"),
    holds="worktree", waiting=_("The worktree is being removed."))
RECREATE = register("recreate", IN + "removal.recreate", _("Recreate %(name)s"),
    resumable=True, needs_folder=False, **CREATING)
REWIND = register("rewind", IN + "history.rewind", _("Rewind in %(name)s"),
    resumable=True, holds="worktree", waiting=_("Waiting for a rewind to finish."))
FORK = register("fork", IN + "history.fork", _("Fork a chat"), resumable=True, **COPYING)
IMPORT = register("import", IN + "history.import_conversation", _("Import a conversation"),
    resumable=True, **COPYING)
SEND_ALERTS = register("send_alerts", IN + "alerts.send", resumable=True, kept=False)
GO_ON = register("go_on", IN + "timed.go_on", resumable=True, kept=False,
    on_failure="sessions_app.actions.chats.going_on.going_on_failed")
RUN_AUTOMATION = register("run_automation", IN + "automations.run", resumable=True, kept=False,
    on_failure="sessions_app.actions.automations.running.run_failed")
TIDY_RUN = register("tidy_run", IN + "automations.tidy", resumable=True, kept=False,
    needs_folder=False)
