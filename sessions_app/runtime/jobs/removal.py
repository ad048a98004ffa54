"""Removing a worktree, and bringing one back."""

from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

from orca_web.platform.english import _
from sessions_app import job_kinds
from sessions_app.actions import jobs
from sessions_app.actions.worktrees import operations
from sessions_app.git.errors import GitError
from sessions_app.git.refs import find_commit
from sessions_app.git.snapshots import pruning
from sessions_app.git.snapshots.old_refs import move_old_refs
from sessions_app.git.snapshots.store import Store
from sessions_app.git.trees import some_of
from sessions_app.git.typed_paths import printable
from sessions_app.git.worktree_list import find_listed
from sessions_app.git.worktrees import removal, saved_work, unsaved_work
from sessions_app.git.worktrees.creating import WorktreePlan, create_worktree, plan_worktree
from sessions_app.git.worktrees.recreating import (
    Uncommitted,
    is_same_branch,
    put_back_ignored_files,
)
from sessions_app.models import Worktree
from sessions_app.queries.problems import require_present
from sessions_app.rules.jobs import HostJobState
from sessions_app.rules.refusals import Refusal
from sessions_app.runtime.jobs import terminals
from sessions_app.runtime.jobs.work import Work
from sessions_app.runtime.sandbox.folders import SandboxFolder
from sessions_app.runtime.sandbox.git import exchange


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
        operations.stop_providers(worktree)
        terminals.close_all(work)
        work.wait_for_providers_to_end(worktree.chats.all())
        exchange(work.context, worktree, at_rest=True)
        saved = removal.save(repository, work.snapshots(), _place(work), dirty=_check(work))
        # If git has no record of it, a recreation that failed may have saved what there was.
        jobs.note(job, saved=asdict(saved) if saved.head or saved.tree else worktree.saved)
        removal.set_aside(repository, worktree.path, aside)

    saved, warning = removal.Saved(**job.result.pop("saved")), ""
    store = Store(repository, config.data.stores)
    try:
        removal.forget(repository, worktree.path)
        if work["delete_branch"] and saved.branch == work["delete_branch"]:
            saved = removal.delete_branch(repository, store, saved, name)
        removal.delete_folder(aside)
        pruning.forget(store, worktree.id.hex)
        SandboxFolder.of(config, worktree.id).clear()
    except (GitError, OSError) as error:  # there is no way back, so it counts as removed
        warning = work.context.redact(str(error))
    operations.finish_removal(job, saved, warning)


def recreate(work: Work) -> None:
    job, worktree = work.job, work.worktree
    repository, path = worktree.repository.path, Path(worktree.path)
    if not worktree.is_gone:
        raise Refusal("worktree_present", _("This worktree is still there."))
    store = Store(repository, work.context.config.data.stores)
    move_old_refs(store)
    saved = removal.Saved(**worktree.saved)
    if "plan" not in job.result:
        unsaved_work.require_nothing_stranded(repository, path)
        listed = find_listed(repository, path)
        if listed and listed.missing and not saved.head:
            # Git's record is about to go, with what was staged and a detached HEAD's commits.
            saved = removal.save(repository, work.snapshots(), _place(work), dirty=False)
            Worktree.objects.filter(id=worktree.id).update(saved=asdict(saved))
        with suppress(OSError):
            path.rmdir()
        removal.forget(repository, worktree.path)
        jobs.note(job, plan=_unfinished_plan(work) or asdict(_plan(work, store, saved)))
    plan = WorktreePlan(**job.result["plan"])
    create_worktree(repository, plan)

    uncommitted, warnings = Uncommitted(store, saved), []
    if uncommitted.fits(find_commit(plan.path, "HEAD") or ""):
        uncommitted.stage(plan.path)
    else:
        words = _(
            "The history that its uncommitted work rests on is gone. To get it, run `%(command)s`."
        )
        warnings.append(words % {"command": saved_work.command(store, saved.ref)})
        saved = replace(saved, ref="")
    if left := _put_back(work, saved):
        words = _("%(files)s could not be put back, and can be found in %(folder)s.")
        warnings.append(words % {"files": some_of(left), "folder": saved.folder})
    if saved.branch and saved.branch != plan.branch:
        words = _(
            "“%(branch)s” has other work now, or is checked out elsewhere, and was left alone."
        )
        warnings.append(words % {"branch": printable(saved.branch)})
    operations.finish_recreation(job, printable(plan.branch), saved, " ".join(warnings))


def put_back_after_setup(work: Work) -> None:
    """The command needs the saved files, but may overwrite some, as `cp .env.example` does."""
    if saved := work.job.arguments.get("saved"):
        _put_back(work, removal.Saved(**saved))


def _put_back(work: Work, saved: removal.Saved) -> list[str]:
    snapshots = work.snapshots()
    Uncommitted(snapshots.store, saved).write(snapshots)
    return (
        put_back_ignored_files(Path(saved.folder), Path(work.worktree.path)) if saved.folder else []
    )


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


def _unfinished_plan(work: Work) -> dict[str, str] | None:
    """That of an earlier job, which checked the worktree out and then failed."""
    earlier = work.worktree.jobs.filter(kind=job_kinds.RECREATE).exclude(id=work.job.id)
    last = earlier.filter(result__has_key="plan").order_by("created_at").last()
    listed = find_listed(work.worktree.repository.path, Path(work.worktree.path))
    if last and last.error and listed and listed.branch == last.result["plan"]["branch"]:
        return dict(last.result["plan"])
    return None


def _plan(work: Work, store: Store, saved: removal.Saved) -> WorktreePlan:
    """On its own branch if that is free and its work fits there, or else on a new one."""
    worktree, folder = work.worktree, work.context.config.worktrees_dir
    repository = worktree.repository.path
    branch = saved.branch if saved.head else worktree.branch
    # One that was on no branch goes by its folder's name, which a branch may have too.
    name = branch or str(worktree)
    if saved.ref and saved.head:
        saved_work.bring_back(store, saved.head)
    head = saved.head and find_commit(repository, saved.head)
    tip = find_commit(repository, f"refs/heads/{name}")
    own = tip == head or not (tip and head)
    if tip and head and not own and branch and not _branch_was_deleted(worktree):
        own = is_same_branch(repository, branch, head) and Uncommitted(store, saved).fits(tip)
    plan = plan_worktree(repository, name, "", folder, (), [] if own else [name])
    return replace(plan, path=worktree.path, start=plan.start and (head or tip or plan.start))


def _branch_was_deleted(worktree: Worktree) -> bool:
    removals = worktree.jobs.filter(kind=job_kinds.REMOVE, state=HostJobState.DONE)
    last = removals.order_by("created_at").last()
    return bool(last and last.arguments["delete_branch"])
