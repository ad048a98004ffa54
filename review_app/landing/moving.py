"""Moving a base to a commit that has passed. It is safe to begin again after a crash anywhere.

The push comes first. So one that is rejected leaves the local base with nothing that the remote
lacks, and the entries only have to be merged and checked again.
"""

from contextlib import suppress

from django.db import transaction

from orca_web.platform.english import _
from review_app.controller import landings
from review_app.landing import following
from review_app.models import Landing
from review_app.rules.landings import LandingMove
from sessions_app import job_kinds
from sessions_app.actions import jobs
from sessions_app.actions.job_queue import add_job
from sessions_app.actions.worktrees.diff_stats import measure_soon
from sessions_app.git.errors import GitError
from sessions_app.git.refs import REMOTES, find_commit
from sessions_app.git.shipping import fetching, merging, publishing
from sessions_app.git.shipping.squashes import contains, remember_squash
from sessions_app.models import Repository
from sessions_app.runtime.jobs.remotes import look_at_bases
from sessions_app.runtime.jobs.work import Work
from sessions_app.runtime.sandbox.detours import guarding_git


class Overtaken(Exception):
    """Someone else has moved the base, here or on the remote."""


def move_base(work: Work) -> None:
    repository = Repository.objects.get(id=work["repository"])
    entries = list(Landing.objects.onto(repository.id, work["base"]).filter(moving=True))
    # A train's entries are all sandboxed or all not, unless one has become so since.
    sandboxed = (each.worktree_id for each in entries if each.worktree.is_confined)
    try:
        with guarding_git(work.context, next(sandboxed, None), repository.id):
            warning = _move(work, repository.path, len(entries))
    except Overtaken:
        with transaction.atomic():
            for landing in entries:
                landings.move(landing, LandingMove.WAIT, moving=False)
            landings.round_soon(repository, work["base"])
            jobs.finish(work.job)
        return
    for landing in entries:
        if landing.squash:
            remember_squash(repository.path, landing.branch, landing.tip, landing.commit)
    spent = []
    with suppress(GitError):  # they have landed, whatever else goes wrong
        spent = [each for each in entries if repository.remove_after_landing and _is_spent(each)]
        look_at_bases(repository)
    with transaction.atomic():
        for landing in entries:
            landings.end(landing, LandingMove.LAND, reason=work.context.redact(warning))
            measure_soon(landing.worktree)
        for landing in spent:
            # A branch that was there before its worktree is the user's to delete.
            ours = landing.branch if landing.worktree.start and not warning else None
            arguments = {"force": False, "delete_branch": ours}
            add_job(worktree=landing.worktree, kind=job_kinds.REMOVE, arguments=arguments)
        jobs.finish(work.job)


def _move(work: Work, folder: str, entries: int) -> str:
    """Returns a warning, if it has landed only on the remote."""
    base, old, new = work["base"], work["old"], work["new"]
    if work.takes_over():
        merging.recover_move(folder, base, old, new)
    tip = merging.tip_of(folder, base)
    if tip != old and not contains(folder, tip, new):
        raise Overtaken
    if work["remote"]:
        _push(work, folder)
    try:
        if tip == old:
            merging.move_forward(folder, base, old, new)
    except GitError as error:
        tip = merging.tip_of(folder, base)
        if contains(folder, tip, new):
            return ""
        if work["remote"]:
            words = _("It is on %(remote)s, but the local “%(base)s” was not moved. %(why)s")
            return words % {**work.job.arguments, "why": error.message}
        if tip == old and entries == 1:
            raise
        if tip == old:  # an edit in the base's checkout may be in the way of only one of them
            Landing.objects.onto(work["repository"], base).filter(moving=True).update(alone=True)
        raise Overtaken from None
    return ""


def _push(work: Work, folder: str) -> None:
    remote, base, new = work["remote"], work["base"], work["new"]
    try:
        publishing.push_commit(folder, remote, new, base)
    except GitError as error:
        try:
            fetching.fetch(folder, fetching.PATIENTLY, mark=work.mark)
        except GitError:
            raise error from None
        theirs = find_commit(folder, f"{REMOTES}{remote}/{base}")
        if theirs and contains(folder, theirs, new):
            return  # an earlier try got through
        if theirs and not contains(folder, new, theirs):
            raise Overtaken from None
        raise


def _is_spent(landing: Landing) -> bool:
    """The removal itself refuses if anything there is uncommitted."""
    worktree = landing.worktree
    if worktree.is_gone or not worktree.is_linked or following.chat_at_work(worktree):
        return False
    return find_commit(worktree.repository.path, f"refs/heads/{landing.branch}") == landing.tip
