"""Getting a branch ready for the queue: committing its work, and noting which commit lands."""

from django.db import transaction

from orca_web.platform.english import _
from review_app.controller import landings
from review_app.controller.outdating import look_at_files
from review_app.landing import actions, following
from review_app.models import Landing
from review_app.rules.landings import LandingMove, LandingState, Obstacle
from sessions_app.actions import jobs
from sessions_app.actions.transaction import call_supervisor, changing
from sessions_app.git import changes
from sessions_app.git.checkout import operation_under_way, require_branch
from sessions_app.git.refs import find_commit
from sessions_app.git.shipping import committing, conflicts, merging
from sessions_app.git.shipping.recovering import recover_commit, remove_stale_locks
from sessions_app.git.trees import some_of
from sessions_app.models import Worktree
from sessions_app.rules.refusals import Refusal
from sessions_app.runtime.jobs.work import Work


def join(work: Work) -> None:
    worktree, unjoined = work.worktree, Landing.objects.filter(state=LandingState.QUEUED, tip="")
    landing = unjoined.filter(id=work["landing"], seen_revision=None).first()
    if not landing:
        return
    # Before anything is committed, since on the base itself that would move it unchecked.
    if _position(landing).base in ("", landing.branch):
        words = _("“%(branch)s” has no other branch to land on.") % vars(landing)
        landings.take_out(landing.row, words, "nothing_to_merge")
        return
    if landing.commit_message and _waits_for_an_agent(landing):
        return
    if work.takes_over():
        remove_stale_locks(worktree.path, landing.branch)
        if old := work.job.result.get("committing_on"):
            recover_commit(worktree.path, old)
    if landing.files_identity and look_at_files(worktree).identity != landing.files_identity:
        raise Refusal("files_changed", _("Its files have changed since they were reviewed."))
    if landing.first_tip and not _finish_merge(landing):
        return
    if not landing.job_id and (failed := actions.review_in_the_way(worktree)):
        raise failed  # it has ended since the user pressed Land
    require_branch(worktree.path, landing.branch)
    if landing.commit_message and changes.uncommitted(worktree.path):
        jobs.note(work.job, committing_on=find_commit(worktree.path, "HEAD"))
        committing.commit(worktree.path, landing.branch, landing.commit_message, None)
    _take_its_place(landing)


def merge(work: Work) -> None:
    """The job stays open, and the entry that it makes ends it."""
    worktree, job = work.worktree, work.job
    require_branch(worktree.path, work["branch"])
    merging.tip_of(worktree.path, work["base"])
    with transaction.atomic():
        Worktree.objects.select_for_update(no_key=True).get(id=worktree.id)
        others = worktree.landings.open()
        landings.take_out(
            others.filter(state=LandingState.NEEDS_USER), _("A merge took its place.")
        )
        if others.exists():
            raise Refusal("already_landing", _("This branch is already in the queue."))
        landings.join_soon(worktree.landings.create(job=job, **job.arguments))
        jobs.set_aside(job)


def _waits_for_an_agent(landing: Landing) -> bool:
    """Half of a turn's work must not be committed."""
    if not (busy := following.chat_at_work(landing.worktree)):
        return False
    with changing(busy.id) as chat:
        reason = _("It joins the queue when its agent has finished.")
        waiting = {"chat": chat, "prompt": None, "seen_revision": 0, "reason": reason}
        landings.move(landing, LandingMove.WAIT, **waiting)
        call_supervisor(chat)
    return True


def _finish_merge(landing: Landing) -> bool:
    """The one that was begun for its agent, who need not be allowed to run git."""
    folder = landing.worktree.path
    always_had = conflicts.with_markers(folder, landing.first_tip, landing.conflicts)
    if left := conflicts.unresolved(folder, also=set(landing.conflicts) - always_had):
        reason = _("The conflict in %(files)s is not resolved.") % {"files": some_of(left)}
        if landing.commit_message:
            landings.send_back(landing, Obstacle.CONFLICT, reason, conflicts=left)
        else:
            landings.ask_user(landing, Obstacle.CONFLICT, reason, conflicts=left)
    elif operation_under_way(folder) == "merge":
        conflicts.finish_merge(folder)
    return not left


def _position(landing: Landing) -> changes.Position:
    worktree = landing.worktree
    return changes.position(worktree.path, worktree.repository.path, landing.base)


def _take_its_place(landing: Landing) -> None:
    worktree, position = landing.worktree, _position(landing)
    # If its base is gone, the Land dialog has shown another. An agent's round must not change it.
    names = {"branch": landing.branch, "base": landing.base if landing.rounds else position.base}
    message = landing.message
    if landing.squash and not message.strip():
        title = landings.drafted_message(worktree)
        subjects = merging.subjects_since(worktree.path, position.fork_point)
        message = "\n".join([title, "", *(f"- {each}" for each in subjects if each != title)])
    if not (position.ahead or landing.first_tip or landing.commit):
        if changes.uncommitted(worktree.path) and not landing.job_id:
            raise Refusal("uncommitted", _("None of its work is committed."))
        words = _("“%(base)s” already has everything from “%(branch)s”.") % names
        landings.take_out(landing.row, words, "nothing_to_merge")
        return
    with transaction.atomic():
        joined = {"tip": position.head, "message": message, "conflicts": [], "reason": ""}
        joined["commit"] = ""  # that of an earlier try says nothing about this tip
        if landings.move(landing, LandingMove.WAIT, **names, **joined):
            landings.round_soon(worktree.repository, landing.base)
