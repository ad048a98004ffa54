"""The host jobs of pull requests.

Those that store what GitHub says share one key for each repository, so that an older answer never
overwrites a newer one.
"""

from uuid import UUID

from orca_web.platform.english import _
from sessions_app.job_kinds import register

IN = "review_app.pulls.jobs."
ON_GITHUB = {"resumable": True, "on_a_copy": True, "needs_folder": False}
IN_A_ROUND = {"holds": "worktree", "on_failure": "review_app.pulls.rounds.job_failed"}


def key_of(repository_id: UUID) -> str:
    return f"github {repository_id}"


# fmt: off
OPEN = register("pull_request", IN + "asked.open_pull_request",
    _("Open a pull request for %(branch)s"), stoppable=True, doing=_("pushing…"),
    on_failure=IN + "asked.opening_failed")
WATCH = register("pull_watch", IN + "watching.watch", resumable=True, kept=False,
    on_failure=IN + "watching.watch_failed")
LINK = register("pull_link", IN + "asked.link", _("Link a pull request to %(name)s"), **ON_GITHUB)
REFRESH = register("pull_refresh", IN + "asked.refresh", _("Ask GitHub about #%(number)s"),
    **ON_GITHUB)
READY = register("pull_ready", IN + "asked.mark_ready", _("Mark #%(number)s as ready"), **ON_GITHUB)
MERGE = register("pull_merge", IN + "asked.merge", _("Merge #%(number)s"), doing=_("merging…"),
    **ON_GITHUB)
REPLY = register("pull_reply", IN + "asked.reply", _("Reply on #%(number)s"),
    on_failure=IN + "asked.reply_failed", **ON_GITHUB)
GATHER = register("pull_gather", IN + "rounds.gather", _("Send the feedback on #%(number)s"),
    resumable=True, waiting=_("Waiting for the pull request's feedback."), **IN_A_ROUND)
PUSH = register("pull_push", IN + "rounds.push", _("Commit and push to #%(number)s"),
    stoppable=True, doing=_("pushing…"), waiting=_("Waiting for a push."), **IN_A_ROUND)
LOOK_UP = register("pull_look_up", IN + "sources.look_up", resumable=True)
CLEAN_UP = register("pull_clean_up", IN + "merged.clean_up", resumable=True, kept=False)
