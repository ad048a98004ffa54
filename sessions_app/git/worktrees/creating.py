"""Planning a new worktree, and making it.

A worktree stays locked with the reason `BEING_CREATED` until it is whole. That is how a second try
knows a half-made worktree as ours. A failure undoes only what the same call made: someone may
have put files in a folder that an earlier try left.
"""

from collections.abc import Collection
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from orca_web.platform.english import _
from sessions_app.git.bases import newer_of
from sessions_app.git.checkout import git_folder
from sessions_app.git.command import run_git
from sessions_app.git.encryption import is_unlocked, share_key
from sessions_app.git.errors import GitError
from sessions_app.git.names import unused_branch, unused_folder
from sessions_app.git.refs import REMOTES, Refs, current_branch, find_commit, has_commits, read_refs
from sessions_app.git.repositories import repository_name
from sessions_app.git.shipping.hooks import copy_hooks
from sessions_app.git.typed_paths import printable
from sessions_app.git.worktree_list import find_listed, list_worktrees
from sessions_app.git.worktrees.included_files import carry_included_files, copy_included_files

BEING_CREATED = "Orca is creating this worktree"


@dataclass(frozen=True)
class WorktreePlan:
    path: str
    branch: str
    start: str  # a commit; a remote's ref, to be tracked; or empty if the branch exists
    base: str = ""  # the branch that it is compared with, and merged into


def plan_worktree(
    repository: str,
    name: str,
    base: str,
    worktrees_dir: Path,
    taken_paths: Collection[str],
    taken_branches: Collection[str],
    made_up: bool = False,
) -> WorktreePlan:
    """Changes nothing. The `taken` ones are promised to plans that are not yet carried out.

    A name that was `made_up` from a message never stands for a branch that exists.
    """
    worktrees = list_worktrees(repository)
    busy = {*taken_branches, *(worktree.branch for worktree in worktrees)}
    name, base = name.strip(), base.strip()
    if not has_commits(repository):
        raise GitError(
            "no_commits",
            _("A worktree starts from a commit, and there is none yet. Make one first."),
        )
    refs = read_refs(repository)
    existing = None if made_up else _existing_branch(name, refs, busy)
    if existing and base:
        raise GitError(
            "branch_exists",
            _(
                "The branch “%(name)s” already exists, so it cannot start from another base. "
                "Leave the base empty to check it out, or choose another name."
            )
            % {"name": name},
        )
    branch, start = existing or (
        _new_branch(name, refs, busy),
        _base_commit(repository, base, refs),
    )

    parent = (worktrees_dir / repository_name(Path(repository))).resolve()
    paths = [*parent.glob("*"), *(worktree.path for worktree in worktrees), *map(Path, taken_paths)]
    siblings = (path.name for path in paths if path.parent.resolve() == parent)
    path = str(parent / unused_folder(branch, siblings))
    named = base if base in refs.branches else ""
    return WorktreePlan(path, branch, start, printable(named or current_branch(repository)))


def plan_afresh(
    repository: str, plan: WorktreePlan, taken: set[str], *, name: str, base: str, made_up: bool
) -> WorktreePlan:
    """After a fetch, which may have moved the base or brought a branch of that name."""
    if not plan.start or plan.start.startswith(REMOTES):
        return plan
    refs = read_refs(repository)
    busy = {*taken, *(worktree.branch for worktree in list_worktrees(repository))}
    if not (made_up or base) and (existing := _existing_branch(name, refs, busy)):
        return replace(plan, branch=existing[0], start=existing[1])
    # With no base named, it is the branch that the repository was on when the user asked.
    start = _base_commit(repository, base or plan.base, refs) if base or plan.base else plan.start
    is_free = _new_branch(plan.branch, refs, busy) == plan.branch
    branch = plan.branch if is_free else _new_branch(name, refs, busy)
    return replace(plan, branch=branch, start=start)


def create_worktree(repository: str, plan: WorktreePlan, source: str = "") -> None:
    """Safe to call again with the same plan, however far the last call got.

    Its included files come from `source`, or else from the main checkout.
    """
    path = Path(plan.path).resolve()
    found = find_listed(repository, path)
    if found and found.lock_reason == BEING_CREATED and _contents(path) <= {".git"}:
        _forget_empty(repository, path)
        found = None

    with ExitStack() as undo:
        if found is None and not _contents(path):
            _ensure_branch(repository, plan, undo)
            undo.callback(_remove_half_made, repository, path, path.is_dir())
            add = ("worktree", "add", "--quiet", "--lock", "--reason", BEING_CREATED)
            # Encrypted files can be checked out only once the worktree has the key.
            later = ("--no-checkout",) if is_unlocked(repository) else ()
            run_git(repository, *add, *later, names=[str(path), plan.branch], write=True)
            if later:
                _finish_checkout(path)
        elif found is None or found.missing or found.branch != plan.branch:
            raise GitError(
                "folder_taken",
                _("%(path)s is already in use. Choose another name.") % {"path": path},
            )
        elif found.lock_reason == BEING_CREATED:
            _finish_checkout(path)
        else:
            return
        if source:
            carry_included_files(Path(source), path, also_listed_in=Path(repository))
        elif not list_worktrees(repository)[0].bare:
            copy_included_files(Path(repository), path)
        copy_hooks(path)
        run_git(repository, "worktree", "unlock", names=[str(path)], write=True)
        undo.pop_all()


def _new_branch(name: str, refs: Refs, busy: set[str]) -> str:
    used = {*refs.branches, *refs.tags, *refs.remote_branches.values(), *busy}
    return unused_branch(name, used, refs.remotes)


def _existing_branch(name: str, refs: Refs, busy: set[str]) -> tuple[str, str] | None:
    if name in refs.branches:
        return None if name in busy else (name, "")
    if remote_ref := refs.on_one_remote(name):
        branch = refs.remote_branches[remote_ref]
        if branch not in refs.branches and branch not in busy:
            return branch, remote_ref
    return None


def _base_commit(repository: str, base: str, refs: Refs) -> str:
    # A branch comes first, whereas git prefers a tag of the same name.
    if (branch := base or current_branch(repository)) in refs.branches:
        return newer_of(repository, branch)
    commit = find_commit(repository, base or "HEAD")
    if commit is None and (remote_ref := refs.on_one_remote(base)):
        commit = find_commit(repository, remote_ref)
    if commit:
        return commit
    if not base:
        raise GitError(
            "no_commits", _("The repository's current branch has no commit. Name a base that has.")
        )
    raise GitError(
        "unknown_base",
        _("There is no branch, tag or commit %(base)s. Check the spelling, or fetch it first.")
        % {"base": f"{base!r}"},
    )


def _ensure_branch(repository: str, plan: WorktreePlan, undo: ExitStack) -> None:
    tip = find_commit(repository, f"refs/heads/{plan.branch}")
    tracks = plan.start.startswith(REMOTES)
    if tip is None and not plan.start:
        raise GitError(
            "branch_missing",
            _("The branch “%(branch)s” is gone. Ask for the worktree again.")
            % {"branch": plan.branch},
        )
    if tip is None:
        tracking = "--track" if tracks else "--no-track"
        run_git(repository, "branch", tracking, names=[plan.branch, plan.start], write=True)
        undo.callback(_delete_branch, repository, plan.branch)
    elif plan.start and not tracks and tip != plan.start:
        raise GitError(
            "branch_exists",
            _("A branch “%(branch)s” has been made meanwhile. Ask for the worktree again.")
            % {"branch": plan.branch},
        )


def _finish_checkout(path: Path) -> None:
    own = git_folder(path)
    (own / "index.lock").unlink(missing_ok=True)
    share_key(path)
    # Git writes the index last. Without one, a tracked file may be cut short; with one, a file
    # that differs is someone's edit, and all that is left to do is the post-checkout hook.
    force = () if (own / "index").exists() else ("--force",)
    run_git(path, "checkout", "--quiet", "--no-recurse-submodules", *force, write=True)


def _forget_empty(repository: str, path: Path) -> None:
    # Git refuses to remove a worktree whose records are half written, unless its folder is gone.
    with suppress(FileNotFoundError):
        (path / ".git").unlink(missing_ok=True)
        path.rmdir()
    _remove(repository, path)


def _remove_half_made(repository: str, path: Path, keep_folder: bool) -> None:
    with suppress(GitError):  # the user needs the first failure's reason, not this one's
        found = find_listed(repository, path)
        if found and found.lock_reason == BEING_CREATED:
            _remove(repository, path)
    if keep_folder:
        path.mkdir(exist_ok=True)


def _delete_branch(repository: str, branch: str) -> None:
    with suppress(GitError):
        run_git(repository, "branch", "--delete", "--force", names=[branch], write=True)


def _remove(repository: str, path: Path) -> None:
    # The second --force overrides the lock.
    run_git(repository, "worktree", "remove", "--force", "--force", names=[str(path)], write=True)


def _contents(folder: Path) -> set[str]:
    return {entry.name for entry in folder.glob("*")}
