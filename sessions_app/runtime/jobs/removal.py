"""Removing a worktree, and bringing one back."""

from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

from django.utils.translation import gettext as _

from sessions_app.actions import jobs, worktrees
from sessions_app.actions.problems import require_present
from sessions_app.git import pruning, removal, saved_work, unsaved_work
from sessions_app.git.command import GitError
from sessions_app.git.included_files import copy_files
from sessions_app.git.refs import find_commit
from sessions_app.git.store import Store
from sessions_app.git.typed_paths import printable
from sessions_app.git.worktree_list import find_listed
from sessions_app.git.worktrees import WorktreePlan, create_worktree, plan_worktree
from sessions_app.models import Worktree
from sessions_app.rules.refusals import Refusal
from sessions_app.runtime.jobs.work import Work


def remove(work: Work) -> None:
    job, worktree, config = work.job, work.worktree, work.context.config
    repository, path = worktree.repository.path, Path(worktree.path)
    if worktree.state == Worktree.State.REMOVED:
        require_present(worktree)
    name = _place(work).name
    aside = path.with_name(f".removing-{name}")
    # While the folder is in its place someone may be editing it, so each try saves it afresh.
    if "saved" not in job.result or (path.exists() and not aside.exists()):
        _check(work)  # first, so that a refusal cuts no turn short
        worktrees.stop_providers(worktree)
        work.wait_for_providers_to_end(worktree.chats.all())
        saved = removal.save(repository, work.snapshots(), _place(work), dirty=_check(work))
        jobs.note(job, saved=asdict(saved))
        removal.set_aside(repository, worktree.path, aside)

    saved, warning = removal.Saved(**job.result.pop("saved")), ""
    store = Store(repository, config.data.stores)
    try:
        removal.forget(repository, worktree.path)
        if work["delete_branch"] and saved.branch == work["delete_branch"]:
            saved = removal.delete_branch(repository, store, saved, name)
        removal.delete_folder(aside)
        pruning.forget(store, worktree.id.hex)
    except (GitError, OSError) as error:  # there is no way back, so it counts as removed
        warning = work.context.redact(str(error))
    worktrees.finish_removal(job, saved, warning)


def recreate(work: Work) -> None:
    job, worktree = work.job, work.worktree
    repository, saved = worktree.repository.path, removal.Saved(**worktree.saved)
    if not worktree.is_gone:
        raise Refusal("worktree_present", _("This worktree is still there."))
    store = Store(repository, work.context.config.data.stores)
    if saved.ref and saved.head:
        saved_work.bring_back(store, saved.head)
    if "plan" not in job.result:
        unsaved_work.require_nothing_stranded(repository, Path(worktree.path))
        listed = find_listed(repository, Path(worktree.path))
        if listed and listed.missing and not listed.branch and not saved.head:
            # Git's record is about to go, and may be all that holds a detached HEAD's commits.
            saved = removal.save(repository, work.snapshots(), _place(work), dirty=False)
            worktrees.store_saved(worktree, saved)
        was = saved if saved.head else removal.Saved(worktree.branch, listed.head if listed else "")
        with suppress(OSError):
            Path(worktree.path).rmdir()
        removal.forget(repository, worktree.path)
        jobs.note(job, plan=asdict(_plan(work, was.branch, was.head)))
    plan = WorktreePlan(**job.result["plan"])
    create_worktree(repository, plan)
    # On a branch that has moved since, the saved files would undo its new commits.
    if saved.ref and saved.tree and find_commit(plan.path, "HEAD") == saved.head:
        work.restore(saved.tree, spare=removal.beyond_snapshot(store, saved))
    if saved.folder:
        copy_files(Path(saved.folder), Path(plan.path))
    worktrees.finish_recreation(job, printable(plan.branch))


def _place(work: Work) -> Path:
    name = f"{work.job.created_at:%Y%m%d-%H%M%S}-{work.job.id.hex[:6]}"
    return work.context.config.worktrees_dir / ".saved" / name


def _check(work: Work) -> bool:
    repository, path = work.worktree.repository.path, work.worktree.path
    listed, wanted = find_listed(repository, Path(path)), work["delete_branch"]
    if wanted and listed and listed.branch != wanted:
        words = _("The worktree is no longer on “%(branch)s”. Nothing was changed.")
        raise Refusal("branch_changed", words % {"branch": wanted})
    return unsaved_work.check_removable(repository, path, force=work["force"])


def _plan(work: Work, branch: str, head: str) -> WorktreePlan:
    """On its own branch if that is free, and otherwise on a new one from where it stood."""
    worktree, folder = work.worktree, work.context.config.worktrees_dir
    repository, name = worktree.repository.path, branch or str(worktree)
    tip = branch and find_commit(repository, f"refs/heads/{branch}")
    # One that was on no branch goes by its folder's name, which a branch elsewhere may have too.
    namesake = None if branch or not head else find_commit(repository, f"refs/heads/{name}")
    taken = [name] if namesake not in (None, head) else []
    plan = plan_worktree(repository, name, "", folder, (), taken)
    stood_at = tip or (head and find_commit(repository, head))
    return replace(plan, path=worktree.path, start=plan.start and (stood_at or plan.start))
