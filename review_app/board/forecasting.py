"""Keeping each worktree's outlook true. It runs as a worktree is measured, so one at a time."""

import logging
from dataclasses import asdict, replace

from django.conf import settings
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from review_app.models import Outlook, Overlap
from sessions_app.actions.transaction import announce
from sessions_app.git.bases import newer_of
from sessions_app.git.changes import Position
from sessions_app.git.errors import GitError
from sessions_app.git.shipping.forecasts import Forecast, conflicts_between, forecast, shared_files
from sessions_app.git.snapshots.store import Store
from sessions_app.models import Worktree

logger = logging.getLogger(__name__)


def look_ahead(worktree: Worktree, position: Position, stamp: str) -> None:
    """`worktree.stamp` is still that of the last measure."""
    known = Outlook.objects.filter(worktree=worktree).first()
    earlier = Forecast(**known.forecast) if known and known.base == position.base else Forecast()
    has_base = worktree.is_linked and position.head and position.base not in ("", position.branch)
    try:
        if has_base and (tip := newer_of(worktree.path, position.base)):
            if (stamp, tip) != (worktree.stamp, earlier.tip):
                found = forecast(_store_of(worktree), position.branch, position.head, tip, earlier)
                if found.head == worktree.start:  # whatever the base has gained was not its work
                    found = replace(found, landed_in="")
                overlaps = _overlaps(worktree, position.base, found, earlier)
                _save(worktree, position.base, found, overlaps)
            return
    except (GitError, OSError) as error:
        logger.info("Could not forecast %s: %s", worktree.path, error)
    if known:  # none is better than one that may be wrong
        known.delete()
        announce(worktree.id)


def forget(worktree: Worktree) -> None:
    """So that it is compared with all other work afresh, if it is ever recreated."""
    if outlook := Outlook.objects.select_for_update().filter(worktree=worktree).first():
        outlook.delete()


def _overlaps(
    worktree: Worktree, base: str, found: Forecast, earlier: Forecast
) -> dict[Outlook, list[str]]:
    """A pair is merged again only if one of the files that both change is new."""
    rows = Overlap.objects.filter(outlook=worktree.id)
    known, overlaps = dict(rows.values_list("other", "files")), {}
    fresh = {path for path, _blob in found.files.items() ^ earlier.files.items()}
    for other in _other_work(worktree, base) if found.files else ():
        theirs = Forecast(**other.forecast)
        if not shared_files(found.files, theirs.files):
            continue
        # A conflict may have been the base's doing, which has moved since.
        if shared_files(fresh, theirs.files) or found.conflicts != earlier.conflicts:
            overlaps[other] = _conflicts(worktree, found, other.worktree, theirs)
        else:
            overlaps[other] = known.get(other.pk, [])
    return {other: files for other, files in overlaps.items() if files}


def _other_work(worktree: Worktree, base: str) -> QuerySet[Outlook]:
    others = Outlook.objects.filter(worktree__repository=worktree.repository_id, base=base)
    return others.filter(changed_files__gt=0).exclude(worktree=worktree).select_related("worktree")


def _conflicts(worktree: Worktree, ours: Forecast, other: Worktree, theirs: Forecast) -> list[str]:
    store = _store_of(worktree)
    try:
        return conflicts_between(store, ours, theirs)
    except GitError:  # the store has dropped the other's files from its scratch
        try:
            again = forecast(_store_of(other), other.branch, theirs.head, theirs.tip, theirs)
            return conflicts_between(store, ours, again) if again.files else []
        except (GitError, OSError):  # it is being removed
            return []


@transaction.atomic
def _save(
    worktree: Worktree, base: str, found: Forecast, overlaps: dict[Outlook, list[str]]
) -> None:
    still_there = Worktree.objects.listed().filter(id=worktree.id)
    if not still_there.select_for_update(no_key=True).first():
        return
    # Their locks keep a removal from taking the other half of a pair away.
    others = Outlook.objects.filter(pk__in=[other.pk for other in overlaps])
    overlaps = {other: overlaps[other] for other in others.select_for_update(no_key=True)}
    now = timezone.now()
    first = {"changed_at": worktree.created_at, "forecast": asdict(found)}
    outlook, _new = Outlook.objects.get_or_create(worktree=worktree, defaults=first)
    if found.files != outlook.forecast["files"]:
        outlook.changed_at = now
    outlook.base, outlook.head, outlook.behind = base, found.head, found.behind
    outlook.uncommitted, outlook.changed_files = found.uncommitted, len(found.files)
    outlook.conflicts, outlook.forecast = found.conflicts, asdict(found)
    outlook.landed_at = (outlook.landed_at or now) if found.landed_in else None
    outlook.save()
    Overlap.objects.filter(Q(outlook=outlook) | Q(other=outlook)).delete()
    Overlap.objects.bulk_create(
        Overlap(outlook=one, other=another, files=files)
        for other, files in overlaps.items()
        for one, another in ((outlook, other), (other, outlook))
    )
    announce(worktree.id)


def _store_of(worktree: Worktree) -> Store:
    return Store(worktree.path, settings.ORCA.data.stores)
