"""Changing a pull request's row, and having GitHub asked about it.

Locks are taken in this order: a chat, a pull request, its repository's watch.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from functools import partial
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.dateparse import parse_datetime

from orca_web.platform.english import _
from review_app.github.pulls import Pull, Remark
from review_app.models import PullRequest, Watch
from review_app.pulls import kinds
from review_app.rules.pulls import FeedbackKind, FeedbackMove, FeedbackState, PullState, Round
from sessions_app import notifications
from sessions_app.actions.job_queue import add_job
from sessions_app.actions.transaction import announce
from sessions_app.models import HostJob, Repository, Worktree
from sessions_app.models.choices import move_rows
from sessions_app.rules.jobs import HostJobState
from sessions_app.rules.refusals import NotFound


def find_pull_request(
    worktree_id: UUID, number: int | None = None, *, lock: bool = False
) -> PullRequest:
    """With a number, only if that is still the one that the worktree has."""
    found = PullRequest.objects.filter(worktree=worktree_id)
    found = found if number is None else found.filter(number=number)
    if pull := (found.select_for_update(no_key=True) if lock else found).first():
        return pull
    raise NotFound(_("This worktree has no such pull request. Open one, or link one."))


@contextmanager
def changing_pull(worktree_id: UUID, number: int | None = None) -> Iterator[PullRequest]:
    with transaction.atomic():
        pull = find_pull_request(worktree_id, number, lock=True)
        before = pull.stamp
        yield pull
        news = pull.feedback.filter(state=FeedbackState.NEW, trusted=True)
        pull.new_failures = news.filter(kind=FeedbackKind.CHECK).count()
        pull.new_comments = news.exclude(kind=FeedbackKind.CHECK).count()
        pull.unposted_answers = pull.feedback.filter(state=FeedbackState.ANSWERED).count()
        pull.save()
        if pull.stamp != before:
            announce(worktree_id)


@transaction.atomic
def link(worktree: Worktree, project: str, number: int, **known: object) -> None:
    """It takes the place of another that the worktree had."""
    Worktree.objects.select_for_update(no_key=True).get(id=worktree.id)
    own = PullRequest.objects.filter(worktree=worktree)
    own.exclude(project__iexact=project, number=number).delete()
    if not own.update(**known | {"number": number}):
        about = {"head_project": project, "branch": worktree.branch, **known}
        PullRequest.objects.create(worktree=worktree, project=project, number=number, **about)
    announce(worktree.id)


def store(worktree_id: UUID, seen: Pull) -> bool:
    """Returns whether anything is new."""
    facts = seen.facts | {"merged_at": parse_datetime(seen.facts["merged_at"] or "")}
    with changing_pull(worktree_id, seen.facts["number"]) as pull:
        changed = {name for name, value in facts.items() if vars(pull)[name] != value}
        vars(pull).update(facts, seen_at=timezone.now(), trouble="")
        if "head" in changed and not pull.is_with_agent:
            pull.notice = ""
        if pull.round == Round.WITH_AGENT and not pull.message_id:  # its chat was deleted
            pull.round = Round.NONE
        move_rows(pull.feedback.filter(key__in=seen.replied_to), FeedbackMove.CONFIRM)
        if "state" in changed and pull.is_merged and not pull.worktree.is_gone:
            arguments = {"head": pull.head, "merged_as": seen.merge_commit}
            add_job(worktree=pull.worktree, kind=kinds.CLEAN_UP, arguments=arguments)
        return _store_remarks(pull, seen) or bool(changed)


def _store_remarks(pull: PullRequest, seen: Pull) -> bool:
    """What is still new follows GitHub, where it may be edited, resolved or deleted."""
    remarks = {remark.key: remark for remark in seen.remarks if remark.key not in seen.replied_to}
    new = pull.feedback.filter(state=FeedbackState.NEW)
    new.exclude(key__in=list(remarks)).delete()
    for each in new.all():
        if any(vars(each)[name] != value for name, value in _fields(remarks[each.key]).items()):
            new.filter(id=each.id).update(**_fields(remarks[each.key]))
    known = set(pull.feedback.values_list("key", flat=True))
    return bool(
        [pull.feedback.create(**_fields(r)) for key, r in remarks.items() if key not in known]
    )


def _fields(remark: Remark) -> dict[str, object]:
    return vars(remark) | {"trusted": bool(remark.trusted)}


@contextmanager
def changing_watch(repository_id: UUID) -> Iterator[Watch]:
    with transaction.atomic():
        watch, _new = Watch.objects.select_for_update().get_or_create(repository_id=repository_id)
        yield watch
        watch.save()


def watch_soon(
    repository: Repository, after: timedelta = timedelta(), *, search: bool = False
) -> None:
    """A repository has one look waiting at most, which this may bring forward.

    With `search`, it also looks for pull requests that were opened elsewhere.
    """
    key = kinds.key_of(repository.id)
    waiting = HostJob.objects.filter(key=key, kind=kinds.WATCH, state=HostJobState.WAITING)
    arguments = {"repository": str(repository.id), "search": search}
    with changing_watch(repository.id) as watch:
        at = max(timezone.now() + after, watch.held_until or timezone.now())
        if not waiting.update(**{"arguments": arguments} if search else {"key": key}):
            add_job(
                host_id=repository.host_id,
                key=key,
                kind=kinds.WATCH,
                run_after=at,
                arguments=arguments,
            )
        elif waiting.filter(run_after__gt=at).update(run_after=at):
            transaction.on_commit(partial(notifications.wake, repository.host_id))


def expect_news(repository: Repository) -> None:
    """After a push, GitHub's checks are about to begin."""
    with changing_watch(repository.id) as watch:
        watch.changed_at = timezone.now()
    watch_soon(repository)


def remote_changed(repository: Repository) -> None:
    searches = repository.lands_by == Repository.LandsBy.PULL_REQUEST
    if searches or watched(repository).exists():
        watch_soon(repository, search=searches)


def held_until(repository: Repository) -> datetime | None:
    held = Watch.objects.filter(repository=repository, held_until__gt=timezone.now())
    return held.values_list("held_until", flat=True).first()


def watched(repository: Repository) -> QuerySet[PullRequest]:
    found = PullRequest.objects.filter(worktree__repository=repository, state=PullState.OPEN)
    return found.exclude(worktree__state=Worktree.State.REMOVED).select_related(
        "worktree__repository"
    )
