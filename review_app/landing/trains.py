"""Merging the entries that wait, one on top of another, in git's objects alone."""

from dataclasses import dataclass, field

from orca_web.platform.english import _
from review_app.controller import landings
from review_app.models import Landing
from review_app.rules.landings import LandingMove, LandingState, Obstacle
from sessions_app.git.errors import GitError
from sessions_app.git.process import Stop
from sessions_app.git.refs import REMOTES, find_commit
from sessions_app.git.shipping import fetching, merging, publishing
from sessions_app.git.shipping.merging import Conflict
from sessions_app.git.shipping.squashes import contains
from sessions_app.git.trees import shown_name, some_of
from sessions_app.models import Repository
from sessions_app.runtime.context import Context
from sessions_app.runtime.sandbox.detours import guarding_git


@dataclass(frozen=True)
class Car:
    landing: Landing
    onto: str
    commit: str  # which has the cars before it too


@dataclass
class Train:
    repository: Repository
    base: str
    base_tip: str
    start: str  # the base's tip, with whatever its upstream has
    remote: str  # to push to, if the repository is set to
    cars: list[Car] = field(default_factory=list)

    @property
    def end(self) -> str:
        return self.cars[-1].commit if self.cars else self.start


def build(context: Context, repository: Repository, base: str, entries: list[Landing]) -> Train:
    """An entry that cannot go with it is sent back, or is left for a later one."""
    train, conflicting = _empty_train(repository, base), []
    for landing in entries:
        if train.cars and not _go_together(train.cars[0].landing, landing):
            continue
        try:
            with guarding_git(context, landing.worktree_id):
                _couple(train, landing)
        except Conflict as conflict:
            conflicting.append((landing, conflict.paths, train.end))
        except GitError as error:
            if error.code != "cancelled":
                landings.ask_user(landing, error.code, error.message)
    for landing, paths, met in conflicting:
        _deal_with_conflict(train, landing, paths, met)
    return train


def _empty_train(repository: Repository, base: str) -> Train:
    folder = repository.path
    start = tip = merging.tip_of(folder, base)
    remote = publishing.push_remote(folder, base) if repository.push_after_landing else ""
    upstream = f"{REMOTES}{remote}/{base}" if remote else fetching.upstream_of(folder, base)
    theirs = find_commit(folder, upstream) if upstream else None
    if theirs and contains(folder, theirs, tip):
        start = theirs
    elif theirs and remote and not contains(folder, tip, theirs):  # or the push would be rejected
        start = merging.merged_commit(folder, (base, tip), (f"{remote}/{base}", theirs))
    return Train(repository, base, tip, start, remote)


def _go_together(*both: Landing) -> bool:
    """Sandboxed work would otherwise be run by the hooks and the check of work that is not."""
    alike = len({each.worktree.is_confined for each in both}) == 1
    return alike and not any(each.alone or each.despite_check for each in both)


def _couple(train: Train, landing: Landing) -> None:
    worktree, onto = landing.worktree, train.end
    folder = train.repository.path if worktree.is_gone else worktree.path  # whose hooks run
    try:
        # A push may have gone through although it was cut off.
        if landing.commit and contains(folder, onto, landing.commit):
            commit = onto
        else:
            commit = merging.merged_commit(
                folder,
                (train.base, onto),
                (landing.branch, landing.tip),
                squash=landing.squash,
                message=landing.message,
                # The base has been merged into it, and must stay the first parent.
                fast_forward=not landing.first_tip,
                stop=_taken_out(landing),
            )
    except GitError as error:
        if error.code != "nothing_to_merge" or (landing.job_id and not train.cars):
            raise
        commit = onto
    if commit == train.base_tip:
        landings.end(landing, LandingMove.LAND, commit=commit, reason="")
    else:
        train.cars.append(Car(landing, onto, commit))


def _taken_out(landing: Landing) -> Stop:
    return lambda: not landing.row.ready().exists()


def _deal_with_conflict(train: Train, landing: Landing, paths: list[str], met: str) -> None:
    """An agent resolves a conflict once, against the base as it will be when its turn comes."""
    files = list(map(shown_name, paths))
    about_to_change = merging.changed_paths(train.repository.path, train.start, train.end)
    if met != train.start and _merges_cleanly(train, landing):
        return
    if about_to_change.intersection(paths):
        return
    queue = Landing.objects.onto(train.repository.id, train.base).exclude(id=landing.id)
    for other in queue.filter(state__in=[LandingState.WITH_AGENT, LandingState.QUEUED]):
        if (shared := set(other.conflicts).intersection(files)) and not landing.job_id:
            words = _("It waits for “%(other)s”, which is resolving a conflict in %(files)s too.")
            reason = words % {"other": other.branch, "files": some_of(shared)}
            landings.move(landing, LandingMove.WAIT, reason=reason)
            return
    words = _("“%(branch)s” and “%(base)s” conflict in %(files)s.")
    reason = words % {**vars(landing), "files": some_of(paths, 20) or _("a renamed folder")}
    landings.send_back(landing, Obstacle.CONFLICT, reason, train.start, conflicts=files)


def _merges_cleanly(train: Train, landing: Landing) -> bool:
    return merging.merged_tree(train.repository.path, train.start, landing.tip)[1] is None
