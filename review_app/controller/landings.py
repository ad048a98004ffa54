"""Moving an entry through its merge queue. The host jobs that do the work are in `landing/`.

Each move is a conditional update, so whoever comes second, such as a worker after the user has
taken the entry out, changes nothing. A chat, a worktree or a plain merge's job is locked before
an entry, and never after. A check is locked after it.
"""

from contextlib import suppress
from functools import partial
from typing import Any
from uuid import UUID

from django.db import transaction
from django.utils import timezone

from orca_web.platform.english import _
from orca_web.platform.text import storable
from review_app.models import Check, Landing, Review
from review_app.models.landings import LandingQuerySet
from review_app.rules.landings import MOST_ROUNDS, LandingMove, LandingState
from review_app.rules.states import CheckMove
from sessions_app import job_kinds
from sessions_app.actions import jobs
from sessions_app.actions.alerts import alert, alert_of_chat
from sessions_app.actions.chats.journal import add_notice, call_for_attention
from sessions_app.actions.job_queue import add_job
from sessions_app.actions.transaction import announce, changing
from sessions_app.models import Chat, HostJob, Message, Repository, Worktree
from sessions_app.models.choices import move_rows
from sessions_app.queries import sandbox_policy
from sessions_app.rules.alerts import AlertEvent
from sessions_app.rules.jobs import CANCELLED
from sessions_app.rules.messages import Origin, title_from
from sessions_app.rules.refusals import NotFound, Refusal

LONGEST_SUBJECT = 120
IN = "review_app.landing."
# The user's hooks may run twice, which is a smaller harm than an entry that is dropped.
OF_AN_ENTRY = {"resumable": True, "kept": False, "on_failure": f"{__name__}.entry_job_failed"}
OF_A_QUEUE = {"resumable": True, "kept": False, "on_failure": f"{__name__}.queue_job_failed"}

JOIN = job_kinds.register("join_queue", IN + "joining.join", **OF_AN_ENTRY)
HAND_BACK = job_kinds.register("hand_back", IN + "handing_back.hand_back", **OF_AN_ENTRY)
ROUND = job_kinds.register("check_queue", IN + "rounds.run_round", **OF_A_QUEUE)
MOVE_BASE = job_kinds.register("move_base", IN + "moving.move_base", **OF_A_QUEUE)
MERGE = job_kinds.register(
    "merge",
    IN + "joining.merge",
    _("Merge %(branch)s into %(base)s"),
    doing=_("merging…"),
    resumable=True,
    stoppable=True,
    on_failure=f"{__name__}.merge_failed",
)

AFRESH: dict[str, Any] = {"tip": "", "code": "", "reason": "", "alone": False, "last_check": None}


@transaction.atomic
def add(worktree: Worktree, **wishes: Any) -> Landing:
    """Queues its branch, or tries again if that needs the user. `wishes` are fields of `Landing`.

    An entry that is under way is left as it is.
    """
    Worktree.objects.select_for_update(no_key=True).get(id=worktree.id)
    wishes = {"branch": worktree.branch, "base": worktree.base} | storable(wishes)
    if landing := worktree.landings.open().first():
        again = {**AFRESH, "rounds": 0, "files_identity": "", **wishes}
        if not move_rows(landing.row, LandingMove.RETRY, **again):
            return landing
        landing.refresh_from_db()
    else:
        # Taking an entry out must not hide what its agent left: weakened tests, or markers.
        last = worktree.landings.filter(job=None).order_by("created_at").last()
        if last and last.state == LandingState.CANCELLED:
            wishes |= {n: vars(last)[n] for n in ("first_tip", "approved_tests", "conflicts")}
        landing = worktree.landings.create(**wishes)
    join_soon(landing)
    return landing


def add_reviewed(review: Review) -> Landing:
    """Commits and lands the files that it passed, and no others."""
    worktree = review.chat.worktree
    message, identity = drafted_message(worktree), review.files_identity
    return add(worktree, commit_message=message, files_identity=identity)


def lands_locally(worktree: Worktree) -> bool:
    repository = worktree.repository
    has_a_branch = repository.is_git and worktree.is_linked
    return has_a_branch and repository.lands_by == Repository.LandsBy.LOCAL


def drafted_message(worktree: Worktree) -> str:
    """For a commit of all its work: what the user first asked for since it last landed."""
    asked = Message.objects.filter(chat__worktree=worktree, origin=Origin.USER).exclude(text="")
    texts = asked.order_by("accepted_at").values_list("text", flat=True)
    landed = worktree.landings.filter(state=LandingState.LANDED).order_by("ended_at").last()
    if landed and (text := texts.filter(accepted_at__gt=landed.ended_at).first()):
        return title_from(text, LONGEST_SUBJECT)
    chats = worktree.chats.listed().exclude(title="").order_by("created_at")
    title = chats.values_list("title", flat=True).first() or ""
    first = (texts.first() or "").removeprefix("/task")
    if title == title_from(first):  # which was cut short to fit the sidebar
        title = title_from(first, LONGEST_SUBJECT)
    return title or _("Work on %(branch)s") % {"branch": worktree}


def owning_chat(worktree: Worktree, *, to_prompt: bool = False) -> Chat | None:
    chats = sandbox_policy.promptable(worktree) if to_prompt else worktree.chats.listed()
    chats = chats.filter(archived_at=None, last_message_number__gt=0)
    return chats.order_by("last_activity_at").last()


def join_soon(landing: Landing) -> None:
    add_job(worktree=landing.worktree, kind=JOIN, arguments={"landing": str(landing.id)})
    announce(landing.worktree_id)


def round_soon(repository: Repository, base: str) -> None:
    """One too many does no harm, so no lock is needed to see that there is one at least."""
    queue = {"repository": str(repository.id), "base": base}
    key = f"queue {repository.id} {base}"
    add_job(host_id=repository.host_id, kind=ROUND, key=key, arguments=queue)


def move(landing: Landing, how: LandingMove, **fields: Any) -> bool:
    """Unless it has been taken out, or has begun again with another tip, since it was read."""
    if not move_rows(landing.row.filter(tip=landing.tip), how, **fields):
        return False
    landing.refresh_from_db(fields=["state", *fields])
    announce(landing.worktree_id)
    return True


@transaction.atomic
def send_back(landing: Landing, code: str, reason: str, onto: str = "", **fields: Any) -> None:
    """To its agent, for as long as that has rounds left. `onto` is to be merged into it."""
    if landing.job_id or landing.rounds >= MOST_ROUNDS:
        ask_user(landing, code, reason, **fields)
        return
    fields |= {"code": code, "reason": storable(reason), "rounds": landing.rounds + 1}
    # The user waived the check for the files that they saw.
    fields |= {"prompt": None, "despite_check": False, "files_identity": ""}
    if move(landing, LandingMove.HAND_BACK, **fields):
        arguments = {"landing": str(landing.id), "onto": onto}
        add_job(worktree=landing.worktree, kind=HAND_BACK, arguments=arguments)
        _let_others_go_on(landing)


@transaction.atomic
def ask_user(landing: Landing, code: str, reason: str, **fields: Any) -> None:
    fields |= {"code": code, "reason": storable(reason), "moving": False, "seen_revision": None}
    if landing.job_id:
        end(landing, LandingMove.CANCEL, **fields)
    elif move(landing, LandingMove.ASK_USER, **fields):
        _let_others_go_on(landing)
        _tell(landing, _("This has not landed. %(reason)s") % fields, needs_user=True)


@transaction.atomic
def end(landing: Landing, how: LandingMove, **fields: Any) -> bool:
    _lock_job(landing)
    over = {"ended_at": timezone.now(), "moving": False, "seen_revision": None}
    if not move(landing, how, **fields | over):
        return False
    _let_others_go_on(landing)
    job = HostJob.objects.open().filter(landing=landing).first()
    if job and how is LandingMove.LAND:
        jobs.finish(job, commit=landing.commit, warning=landing.reason)
    elif job:
        jobs.fail(job, landing.code, landing.reason)
    elif how is LandingMove.LAND:
        words = _("Landed on “%(base)s” as %(commit)s.")
        about = {"base": landing.base, "commit": landing.commit[:10]}
        _tell(landing, f"{words % about} {landing.reason}".strip(), needs_user=False)
    return True


@transaction.atomic
def take_out(landings: LandingQuerySet, reason: str, code: str = CANCELLED) -> None:
    """It is too late for one whose base is being moved."""
    for landing in landings.open().exclude(job=None):
        _lock_job(landing)
    for landing in landings.open().filter(moving=False).select_for_update(no_key=True):
        # The others that were being checked with it begin again without it.
        running = Check.objects.filter(id=landing.last_check_id or 0)
        end(landing, LandingMove.CANCEL, code=code, reason=reason)
        move_rows(running, CheckMove.CANCEL, ended_at=timezone.now())


def entry_job_failed(job: HostJob, cause: str) -> None:
    for landing in Landing.objects.filter(id=job.arguments["landing"]):
        ask_user(landing, job.error_code, cause)


def queue_job_failed(job: HostJob, cause: str) -> None:
    queue = Landing.objects.onto(job.arguments["repository"], job.arguments["base"])
    for landing in queue.filter(moving=True) if job.kind == MOVE_BASE else queue.ready():
        ask_user(landing, job.error_code, cause)
    cut_off = Check.objects.filter(id__in=queue.values("last_check"))
    move_rows(cut_off, CheckMove.BREAK, remark=cause, ended_at=timezone.now())


def merge_failed(job: HostJob, cause: str) -> None:
    take_out(Landing.objects.filter(job=job), cause, job.error_code)
    if Landing.objects.filter(job=job).exclude(state=LandingState.CANCELLED).exists():
        raise too_late()


def too_late() -> Refusal:
    return Refusal("not_cancellable", _("It was too late to cancel: this is already done."))


def _let_others_go_on(landing: Landing) -> None:
    """Even if none is seen to wait: one may join, and find this in its way, before we commit."""
    round_soon(landing.worktree.repository, landing.base)


def _lock_job(landing: Landing) -> None:
    if landing.job_id:
        list(HostJob.objects.filter(id=landing.job_id).select_for_update(no_key=True))


def _tell(landing: Landing, words: str, *, needs_user: bool) -> None:
    worktree, event = landing.worktree, AlertEvent.NOT_LANDED if needs_user else AlertEvent.LANDED
    if not (chat := owning_chat(worktree)):
        alert(worktree.repository, event, str(worktree), "/")  # the board
    else:
        alert_of_chat(chat, event)
        transaction.on_commit(partial(_add_notice, chat.id, words, needs_user), robust=True)


def _add_notice(chat_id: UUID, words: str, needs_user: bool) -> None:
    with suppress(NotFound), changing(chat_id) as chat:
        add_notice(chat, words, warning=needs_user)
        if needs_user:
            call_for_attention(chat, None)
