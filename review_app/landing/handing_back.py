"""Giving an entry to its agent, in a worktree that shows what the queue saw."""

from orca_web.platform.english import _
from orca_web.platform.text import fenced
from review_app import prompts
from review_app.controller import landings
from review_app.landing import following
from review_app.models import Landing
from review_app.rules.landings import MOST_ROUNDS, LandingState, Obstacle
from sessions_app.actions import jobs
from sessions_app.actions.chats import prompting
from sessions_app.actions.transaction import changing
from sessions_app.git import changes
from sessions_app.git.checkout import operation_under_way, require_branch
from sessions_app.git.refs import find_commit
from sessions_app.git.shipping import conflicts, merging
from sessions_app.git.shipping.recovering import remove_stale_locks
from sessions_app.git.typed_paths import printable
from sessions_app.queries import sandbox_policy
from sessions_app.rules.refusals import Refusal
from sessions_app.runtime.jobs.work import Work

MOST_LISTED = 50  # files, and commits


def hand_back(work: Work) -> None:
    worktree, folder = work.worktree, work.worktree.path
    handed = Landing.objects.filter(id=work["landing"], state=LandingState.WITH_AGENT, prompt=None)
    if not (landing := handed.first()):
        return
    if not (owner := landings.owning_chat(worktree, to_prompt=True)):
        if landings.owning_chat(worktree):
            raise _kept(landing, sandbox_policy.none_promptable())
        raise _kept(landing, _("It has no agent that could fix that."))
    if work.takes_over():
        remove_stale_locks(folder, landing.branch)
        if work.job.result:
            merging.recover_merge(folder, landing.tip, work["onto"])
    if work["onto"]:  # or else it has only just come back, with the merge unfinished
        if not work.job.result:
            _require_untouched(landing)
            arrived = merging.subjects_between(folder, landing.tip, work["onto"], MOST_LISTED)
            jobs.note(work.job, arrived=list(map(printable, arrived)))
        if not operation_under_way(folder):
            words = f"Merge branch '{landing.base}' into {landing.branch}"
            conflicts.begin_merge(folder, work["onto"], words)
    files = conflicts.unresolved(folder, also=landing.conflicts)
    failed = landing.last_check if landing.code == Obstacle.CHECK_FAILED else None
    text = prompts.render(
        "landing",
        landing=landing,
        most_rounds=MOST_ROUNDS,
        files=files[:MOST_LISTED],
        arrived=fenced("\n".join(each)) if (each := work.job.result.get("arrived")) else "",
        check=failed,
        output=fenced(failed.plain_tail) if failed and failed.tail else "",
    )
    with changing(owner.id) as chat:
        if handed.select_for_update(no_key=True).first():
            handed.update(
                chat=chat,
                prompt=prompting.prompt(chat, text),
                seen_revision=chat.revision,
                conflicts=files,
                first_tip=landing.first_tip or landing.tip,
                commit_message=_("Make “%(branch)s” fit “%(base)s”") % vars(landing),
            )


def _require_untouched(landing: Landing) -> None:
    """Whatever the agent leaves is landed, so there must be nothing that the user left out."""
    worktree = landing.worktree
    require_branch(worktree.path, landing.branch)
    if following.chat_at_work(worktree):
        raise _kept(landing, _("Its agent is busy with something else."))
    if find_commit(worktree.path, "HEAD") != landing.tip or changes.uncommitted(worktree.path):
        raise _kept(landing, _("Its worktree has other work in it, so its agent was not asked."))


def _kept(landing: Landing, why: str) -> Refusal:
    return Refusal(landing.code, f"{landing.reason} {why}")
