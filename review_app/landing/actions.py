"""What a user asks of the merge queue."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.db import transaction
from typing_extensions import TypedDict

from orca_web.platform.english import _
from review_app.controller import landings
from review_app.models import Landing, Review
from review_app.rules.landings import LandingState, Obstacle
from review_app.rules.states import OF_WORK, ReviewState, Verdict
from review_app.serializers import CheckAnswer, serialize_check
from sessions_app.actions.chats import prompting
from sessions_app.actions.chats.delivery import withdraw_prompts
from sessions_app.actions.jobs import enqueue
from sessions_app.actions.ledger import operation, record
from sessions_app.actions.transaction import changing
from sessions_app.actions.worktrees.repositories import find_worktree
from sessions_app.models import Operation, Worktree
from sessions_app.queries.hosts import require_worker
from sessions_app.queries.problems import usable
from sessions_app.queries.serializers import JobAnswer
from sessions_app.rules.refusals import BadInput, NotFound, Refusal

MOST_AT_ONCE = 200


class LandingAnswer(TypedDict):
    id: str
    worktree: str
    branch: str
    base: str
    state: str
    code: str | None
    reason: str
    rounds: int
    conflicts: list[str]
    changed_tests: list[str]
    commit: str | None
    check: CheckAnswer | None
    despite_check: bool
    despite_review: bool


class Landings(TypedDict):
    landings: list[LandingAnswer]


@dataclass(frozen=True)
class Wish:
    squash: bool = False
    message: str = ""
    commit: bool | str = False  # what is uncommitted, with this message or a drafted one
    despite_check: bool = False
    despite_review: bool = False


@operation
def land(asked: Operation, worktree_id: UUID, wish: Wish) -> LandingAnswer:
    with transaction.atomic():
        return record(asked, add_landing(asked, worktree_id, wish))


@operation
def land_all(asked: Operation, wishes: Sequence[tuple[UUID, Wish]]) -> Landings:
    """All of them join, or none does."""
    if not 0 < len(wishes) <= MOST_AT_ONCE:
        raise BadInput("bad_selection", _("Choose from 1 to %(n)d to land.") % {"n": MOST_AT_ONCE})
    with transaction.atomic():
        chosen = Worktree.objects.filter(id__in=[worktree_id for worktree_id, _wish in wishes])
        list(chosen.order_by("id").select_for_update(no_key=True))  # in one order, for all
        return record(asked, Landings(landings=[add_landing(asked, *each) for each in wishes]))


@operation
def retry_landing(
    asked: Operation,
    landing_id: UUID,
    despite_check: bool = False,
    approve_tests: bool = False,
    *,
    seen_tip: str | None = None,
) -> LandingAnswer:
    """With the branch as it is now. Only the versions of the tests that were shown are approved."""
    with transaction.atomic():
        landing = find_landing(landing_id)
        if landing.state != LandingState.NEEDS_USER or seen_tip not in (None, landing.tip):
            raise Refusal("not_allowed", _("This has moved on since, so nothing was done."))
        approved = changed_tests(landing) if approve_tests else {}
        require_worker(usable(landing.worktree).repository.host)
        landing = landings.add(
            landing.worktree,
            base=landing.base,
            user=asked.user,
            despite_check=despite_check,
            approved_tests=landing.approved_tests | approved,
        )
        return record(asked, serialize_landing(landing))


@operation
def cancel_landing(asked: Operation, landing_id: UUID) -> LandingAnswer:
    landing = find_landing(landing_id)
    with transaction.atomic():
        if landing.state == LandingState.WITH_AGENT and landing.prompt and landing.chat_id:
            with changing(landing.chat_id) as chat:
                withdraw_prompts(chat)
                prompting.stop_automatic_turn(chat)
        landings.take_out(landing.row, _("It was taken out of the queue."))
        landing = find_landing(landing_id)
        if landing.state != LandingState.CANCELLED:
            raise landings.too_late()
        return record(asked, serialize_landing(landing))


@operation
def merge_into_base(
    asked: Operation, worktree_id: UUID, branch: str, base: str, squash: bool, message: str
) -> JobAnswer:
    """A landing whose caller waits, and which is never handed to an agent."""
    worktree = usable(find_worktree(worktree_id))
    if squash and not message.strip():
        raise BadInput("message_empty", _("A squash needs a message."))
    arguments = {"branch": branch, "base": base, "squash": squash, "message": message}
    return enqueue(asked, worktree, landings.MERGE, arguments)


def find_landing(landing_id: UUID) -> Landing:
    found = Landing.objects.select_related("worktree__repository__host", "last_check")
    if landing := found.filter(id=landing_id).first():
        return landing
    raise NotFound(_("There is no such landing."))


def review_in_the_way(worktree: Worktree) -> Refusal | None:
    """The latest review of its work, unless that has landed since or its entry overrules it."""
    entry = worktree.landings.open().first()
    if entry and entry.despite_review:
        return None
    reviews = Review.objects.filter(
        chat__worktree=worktree, kind__in=OF_WORK, state=ReviewState.APPLIED
    )
    if landed := worktree.landings.filter(state=LandingState.LANDED).order_by("ended_at").last():
        reviews = reviews.filter(created_at__gt=landed.created_at)
    review = reviews.order_by("created_at").last()
    if review and review.verdict != Verdict.PASS:
        return Refusal("review_failed", _("Its last review did not pass."))
    # What an entry's agent has changed since is no reason to ask again.
    if review and review.is_outdated and not entry:
        return Refusal("review_outdated", _("Its files have changed since its review."))
    return None


def changed_tests(landing: Landing) -> dict[str, str]:
    asked_about = landing.suite_changes if landing.code == Obstacle.TESTS_CHANGED else []
    return {change["path"]: change["blob"] for change in asked_about}


def serialize_landing(landing: Landing) -> LandingAnswer:
    return {
        "id": str(landing.id),
        "worktree": str(landing.worktree_id),
        "branch": landing.branch,
        "base": landing.base,
        "state": landing.state,
        "code": landing.code or None,
        "reason": landing.reason,
        "rounds": landing.rounds,
        "conflicts": landing.conflicts,
        "changed_tests": list(changed_tests(landing)),
        "commit": landing.commit if landing.state == LandingState.LANDED else None,
        "check": serialize_check(landing.last_check) if landing.last_check else None,
        "despite_check": landing.despite_check,
        "despite_review": landing.despite_review,
    }


def add_landing(asked: Operation, worktree_id: UUID, wish: Wish) -> LandingAnswer:
    worktree = usable(find_worktree(worktree_id))
    repository = worktree.repository
    # A landing must not lie in wait for a worker that may come days later.
    require_worker(repository.host)
    if repository.check_command and not (repository.can_run_checks or wish.despite_check):
        raise Refusal("consent_needed", repository.host.sandbox_trouble)
    earlier = worktree.landings.open().first()
    in_the_way = None if earlier and earlier.is_under_way else review_in_the_way(worktree)
    if in_the_way and not wish.despite_review:
        words = _("“%(name)s” was not queued. %(why)s You can choose to land it anyway.")
        raise Refusal(in_the_way.code, words % {"name": worktree, "why": in_the_way.message})
    typed = wish.commit.strip() if isinstance(wish.commit, str) else ""
    wishes: dict[str, Any] = {
        "user": asked.user,
        "squash": wish.squash,
        "message": wish.message,
        "commit_message": typed or (landings.drafted_message(worktree) if wish.commit else ""),
        "despite_check": wish.despite_check,
        "despite_review": bool(in_the_way or (earlier and earlier.despite_review)),
    }
    return serialize_landing(landings.add(worktree, **wishes))
