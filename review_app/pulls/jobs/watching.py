"""Keeping a repository's pull requests up to date, with one query for all of them.

Each look queues the next, for as long as a pull request is open.
"""

import shutil
import time
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from django.db import transaction
from django.utils import timezone

from orca_web.platform.database import give_back_connection
from orca_web.platform.text import storable
from review_app.github import api, branches, changing, pulls
from review_app.github.api import Project, RateLimited
from review_app.github.pulls import Node, Pull
from review_app.models import PullRequest, Watch
from review_app.pulls import drafting, rounds, store
from review_app.rules.pulls import PullState, pause_between_looks
from sessions_app.actions import jobs
from sessions_app.git.errors import GitError
from sessions_app.git.refs import find_commit, read_refs
from sessions_app.git.shipping.publishing import push_remote
from sessions_app.models import HostJob, Repository, Worktree
from sessions_app.rules.refusals import NotFound
from sessions_app.runtime.jobs.work import Work

RIGHTS_KEPT_FOR = 600  # seconds
MOST_RIGHTS_ASKED = 20  # in one look; the rest wait for the next


def watch(work: Work) -> None:
    if not (repository := Repository.objects.filter(id=work["repository"]).first()):
        return
    if not store.held_until(repository):
        with suppress(GitError):  # it is stored with the pull requests
            look(work, repository, search=work["search"])
    with transaction.atomic():
        jobs.finish(work.job)
        watch_again(repository)


def watch_failed(job: HostJob, cause: str) -> None:
    if repository := Repository.objects.filter(id=job.arguments["repository"]).first():
        _note_failure(repository, store.watched(repository), cause)
        watch_again(repository)


def watch_again(repository: Repository) -> None:
    if store.watched(repository).exists():
        with store.changing_watch(repository.id) as state:
            seconds = pause_between_looks(
                (timezone.now() - state.changed_at).total_seconds(), state.failures
            )
        store.watch_soon(repository, timedelta(seconds=seconds))


def look(
    work: Work, repository: Repository, *, search: bool = False, also: PullRequest | None = None
) -> None:
    wanted = {pull.id: pull for pull in [*store.watched(repository), *filter(None, [also])]}
    by_project, failure = defaultdict[str, list[PullRequest]](list), None
    for pull in wanted.values():
        by_project[pull.project].append(pull)
    unlinked = _pushed_and_unlinked(repository) if search else []
    give_back_connection()
    if unlinked and not by_project:
        by_project[str(api.project_of(repository.path))] = []
    for project, known in by_project.items():
        try:
            _look_at_project(repository, Project.named(project), known, unlinked)
        except GitError as error:
            failure = error
            _note_failure(repository, known, work.context.redact(error.message), error)
    if failure:
        raise failure


def take_in(worktree: Worktree, project: Project, seen: Pull) -> None:
    seen = _with_rights(worktree.repository, project, seen)
    with suppress(NotFound):  # it was unlinked meanwhile
        last_look = store.find_pull_request(worktree.id).seen_at
        if store.store(worktree.id, seen):
            Watch.objects.filter(repository=worktree.repository).update(changed_at=timezone.now())
        if body := drafting.with_newer_proof(worktree, seen, last_look):
            with suppress(api.GitHubError):  # the old one names its commit, so is still true
                changing.describe(project, seen.facts["node_id"], body)


def own_among(worktree: Worktree, project: Project, namesakes: list[Node]) -> int:
    """The number of its pull request, or 0. Forks, and earlier work, may use the same name."""
    folder = worktree.path
    remote, head = push_remote(folder, worktree.branch), find_commit(folder, "HEAD")
    for each in sorted(namesakes, key=lambda each: each["state"] != "OPEN"):
        ours = not each["isCrossRepository"] or branches.leads_to(
            folder, remote, pulls.head_project(project, each)
        )
        if ours and (each["state"] == "OPEN" or each["headRefOid"] == head):
            return int(each["number"])
    return 0


def _look_at_project(
    repository: Repository, project: Project, known: list[PullRequest], unlinked: list[Worktree]
) -> None:
    sight = pulls.look(
        project, sorted({pull.number for pull in known}), [w.branch for w in unlinked]
    )
    with store.changing_watch(repository.id) as state:
        state.failures, state.held_until = 0, _moment(sight.spare_until)
    for pull in known:
        if pull.number in sight.pulls:
            take_in(pull.worktree, project, sight.pulls[pull.number])
            rounds.begin_if_wanted(pull.worktree)
        else:
            _note_trouble(pull, api.GitHubError(sight.refusals[pull.number]).message)
    for worktree in unlinked:
        number = own_among(worktree, project, sight.by_branch[worktree.branch])
        had = PullRequest.objects.filter(worktree=worktree).first()
        reopened = any(
            e["number"] == number and e["state"] == "OPEN" for e in sight.by_branch[worktree.branch]
        )
        if number and (not had or (reopened and not had.is_open)):
            store.link(worktree, str(project), number, state=PullState.OPEN)
            store.watch_soon(repository)


def _pushed_and_unlinked(repository: Repository) -> list[Worktree]:
    ready = repository.worktrees.filter(state=Worktree.State.READY).exclude(path=repository.path)
    found = list(ready.exclude(pull_request__state=PullState.OPEN))
    if not (found and shutil.which("gh")):
        return []
    pushed = set(read_refs(repository.path).remote_branches.values())
    return [worktree for worktree in found if worktree.branch in pushed - {worktree.base}]


def _with_rights(repository: Repository, project: Project, seen: Pull) -> Pull:
    """A review says whether its author can write there. For a plain comment we must ask."""
    if not (doubtful := {remark.author for remark in seen.remarks if remark.trusted is None}):
        return seen
    with store.changing_watch(repository.id) as state:
        rights = {
            who: known
            for who, known in state.writers.items()
            if known[1] > time.time() - RIGHTS_KEPT_FOR
        }
    for login in sorted(each for each in doubtful if f"{project}/{each}" not in rights)[
        :MOST_RIGHTS_ASKED
    ]:
        give_back_connection()
        rights[f"{project}/{login}"] = [pulls.can_write(project, login), time.time()]
    Watch.objects.filter(repository=repository).update(writers=rights)
    writers = {login for login in doubtful if rights.get(f"{project}/{login}", [False])[0]}
    remarks = [
        replace(r, trusted=r.author in writers) if r.trusted is None else r for r in seen.remarks
    ]
    return replace(seen, remarks=remarks)


def _note_failure(
    repository: Repository,
    affected: Iterable[PullRequest],
    cause: str,
    error: GitError | None = None,
) -> None:
    for pull in affected:
        _note_trouble(pull, cause)
    with store.changing_watch(repository.id) as state:
        state.failures += 1
        if isinstance(error, RateLimited):
            at_least = time.time() + pause_between_looks(0, state.failures)
            state.held_until = _moment(max(error.until, at_least))


def _note_trouble(pull: PullRequest, cause: str) -> None:
    with suppress(NotFound), store.changing_pull(pull.worktree_id, pull.number) as stored:
        stored.trouble = storable(cause)


def _moment(unix_time: float) -> datetime | None:
    """An allowance lasts an hour, whatever the two clocks say."""
    return datetime.fromtimestamp(min(unix_time, time.time() + 3660), UTC) if unix_time else None
