"""One round of a queue: check what waits, together, and have the base moved to what passed.

A round stores nothing that the next one needs, so one that is cut off simply begins again.
"""

import time
from dataclasses import replace

from django.db import transaction
from django.utils import timezone

from orca_web.platform.english import _
from review_app.controller import landings
from review_app.landing import trains
from review_app.landing.checking import Abandoned, Checker, DependenciesDiffer
from review_app.landing.mends import Mend
from review_app.landing.trains import Car, Train
from review_app.models import Check, Landing
from review_app.models.landings import LandingQuerySet
from review_app.rules.landings import LandingMove, LandingState, Obstacle
from review_app.rules.states import CheckMove
from sessions_app.actions import jobs
from sessions_app.actions.job_queue import add_job
from sessions_app.git.worktrees.temporary import remove_leftovers
from sessions_app.models import HostJob, Repository
from sessions_app.models.choices import move_rows
from sessions_app.rules.jobs import HostJobState
from sessions_app.runtime.jobs.remotes import fetch_briefly
from sessions_app.runtime.jobs.work import Work
from sessions_app.runtime.sandbox.detours import guarding_git

STRAGGLERS_JOIN_WITHIN = 3  # seconds


def run_round(work: Work) -> None:
    repository = Repository.objects.select_related("host").get(id=work["repository"])
    if work.takes_over():
        remove_leftovers(repository.path)
    HostJob.objects.filter(key=work.job.key, state=HostJobState.WAITING).delete()
    queue = Landing.objects.onto(work["repository"], work["base"])
    if queue.filter(moving=True).exists() or not queue.ready().exists():
        return  # whoever changes that asks for another round
    cut_off = Check.objects.filter(id__in=queue.values("last_check"))
    move_rows(cut_off, CheckMove.CANCEL, ended_at=timezone.now())
    fetch_briefly(work, repository)
    _wait_for_stragglers(work, queue)
    entries = list(queue.ready().select_related("worktree__repository__host"))
    repository.refresh_from_db()  # a check that was set meanwhile applies to what has joined since
    train = trains.build(work.context, repository, work["base"], entries)
    if not train.cars:
        return
    checker = Checker(work, train)
    try:
        with guarding_git(work.context, train.cars[0].landing.worktree_id):
            passed = replace(train, cars=_what_passes(checker, train))
    except Abandoned:
        passed = replace(train, cars=[])
    with transaction.atomic():
        for landing in queue.ready().filter(state=LandingState.CHECKING):
            landings.move(landing, LandingMove.WAIT)
        if not (passed.cars and _ask_for_move(passed, checker.results.get(passed.end))):
            landings.round_soon(repository, train.base)
        jobs.finish(work.job)


def _wait_for_stragglers(work: Work, queue: LandingQuerySet) -> None:
    """Those that were sent together, and are still being committed."""
    deadline = time.monotonic() + STRAGGLERS_JOIN_WITHIN
    joining = queue.filter(state=LandingState.QUEUED, tip="", seen_revision=None)
    while joining.exists() and time.monotonic() < deadline:
        work.pause(0.05)


def _what_passes(checker: Checker, train: Train) -> list[Car]:
    """The longest start of the train that was seen to pass."""
    cars = train.cars
    if not train.repository.check_command or cars[0].landing.despite_check:
        return cars
    # Up to `good` cars pass, and `bad` of them do not.
    good, bad, trying = 0, len(cars) + 1, len(cars)
    while bad - good > 1:
        try:
            check = checker.run(cars[:trying], cars[trying - 1].commit)
        except DependenciesDiffer as error:
            if trying == 1:
                how = (Obstacle.DEPENDENCIES_DIFFER, str(error), train.start)
                landings.send_back(cars[0].landing, *how)
            bad = trying
        else:
            if not check.succeeded and trying == 1:
                _blame(checker, train, check)
            good, bad = (trying, bad) if check.succeeded else (good, trying)
        trying = (good + bad) // 2
    if 1 < bad <= len(cars):  # so that the next round tries it again first, and by itself
        cars[bad - 1].landing.row.update(alone=True)
    return _with_honest_mends(checker, cars[:good])


def _blame(checker: Checker, train: Train, check: Check) -> None:
    car, failed = train.cars[0], {"last_check": check}
    names = {"base": train.base}
    if checker.fails_without(car):
        reason = _("The check fails on the merged files, and on “%(base)s” without them too.")
        landings.ask_user(car.landing, Obstacle.CHECK_FAILED, reason % names, **failed)
        # One of them may be the mend, and halving would only find the first each time.
        Landing.objects.filter(id__in=[each.landing.id for each in train.cars]).update(alone=True)
    else:
        reason = _("The check fails once this is merged with “%(base)s”.") % names
        landings.send_back(car.landing, Obstacle.CHECK_FAILED, reason, train.start, **failed)


def _with_honest_mends(checker: Checker, cars: list[Car]) -> list[Car]:
    """Nothing lands in this round if an agent got past the check by changing the tests."""
    for place, car in enumerate(cars):
        mend = Mend(car, checker.command)
        if not (failed := mend.failure(checker)):
            continue
        if place:  # it may be those before it that the earlier tests do not suit
            car.landing.row.update(alone=True)
        else:
            reason = _("Its agent changed tests to get it in, and they fail as they were.")
            shown = {"last_check": failed, "suite_changes": mend.suite_changes}
            landings.ask_user(car.landing, Obstacle.TESTS_CHANGED, reason, **shown)
        return []
    return cars


def _ask_for_move(train: Train, proof: Check | None) -> bool:
    """From here on, none of them can be taken out."""
    with transaction.atomic():
        for car in train.cars:
            sealed = {"moving": True, "commit": car.commit, "last_check": proof, "reason": ""}
            if not landings.move(car.landing, LandingMove.CHECK, **sealed):
                transaction.set_rollback(True)
                return False
    repository = train.repository
    arguments = {"repository": str(repository.id), "base": train.base, "remote": train.remote}
    add_job(
        host_id=repository.host_id,
        kind=landings.MOVE_BASE,
        key=HostJob.branch_key(repository.id, train.base),
        arguments=arguments | {"old": train.base_tip, "new": train.end},
    )
    return True
