"""What a user does with a race."""

import random
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from uuid import UUID, uuid4

from typing_extensions import TypedDict

from orca_web.platform.english import _
from review_app.controller.commands import approve_next_plan
from review_app.evidence.files import identity_of
from review_app.landing.actions import LandingAnswer, Wish, add_landing
from review_app.models import Entrant, Landing, Race
from review_app.models.races import EntrantQuerySet
from review_app.races.serializers import RaceAnswer, is_outdated, serialize_race
from review_app.races.standings import locked, standing_of
from review_app.races.store import cancel_checks, changing_race, finish, reopen, stop_entrant
from review_app.rules.races import LETTERS, PATIENCE, TIME_LIMIT, EntrantState, RaceState, Result
from sessions_app.actions.chats import controls, messages
from sessions_app.actions.chats.journal import add_item
from sessions_app.actions.ledger import operation, record
from sessions_app.actions.transaction import changing, in_lock_order
from sessions_app.actions.worktrees.operations import add_removal
from sessions_app.actions.worktrees.repositories import find_repository, new_worktrees
from sessions_app.git.names import short_name
from sessions_app.models import Item, Operation, Worktree
from sessions_app.queries import sandbox_policy
from sessions_app.queries.hosts import require_worker
from sessions_app.queries.problems import require_present
from sessions_app.rules.refusals import BadInput, NotFound, Refusal
from sessions_app.rules.worktrees import WhenDone


@dataclass(frozen=True)
class Terms:
    base: str = ""
    approves_plans: bool = False
    time_limit: int = TIME_LIMIT
    patience: int = PATIENCE


class KeptAnswer(TypedDict):
    id: str
    chat: str | None
    landing: LandingAnswer | None


class JudgingAnswer(TypedDict):
    id: str
    state: str


@operation
def start_race(
    asked: Operation,
    repository_id: UUID,
    text: str,
    entrants: Sequence[tuple[str, Mapping[str, str]]],
    terms: Terms,
) -> RaceAnswer:
    """Each entrant is an agent and its options. All of them start, or none does."""
    repository, text = find_repository(repository_id), messages.checked_text(text)
    if not repository.is_git:
        message = _("Each entrant gets a new worktree, and a plain folder can have none.")
        raise BadInput("not_a_repository", message)
    if not 2 <= len(entrants) <= len(LETTERS):
        raise BadInput(
            "bad_entrants", _("A race has from 2 to %(n)d entrants.") % {"n": len(LETTERS)}
        )
    mode = {"permission_mode": sandbox_policy.mode_when_unattended(repository)}
    chosen = [
        (controls.require_agent(a), controls.checked_options({**mode, **o})) for a, o in entrants
    ]
    # By lot, and with no agent's name, since the judge sees letters and may see folders.
    letters = random.sample(LETTERS[: len(chosen)], len(chosen))
    names = [f"{repository.branch_prefix}{short_name(text)}-{each.lower()}" for each in letters]
    labels = [options.get("model", agent.label) for agent, options in chosen]
    with new_worktrees(repository, names, terms.base, made_up=True) as worktrees:
        times = {"time_limit": terms.time_limit, "patience": terms.patience}
        made = repository.races.create(text=text, **times)
        with changing_race(made.id) as race:
            for (agent, options), letter, worktree in zip(chosen, letters, worktrees, strict=True):
                with controls.new_chat(asked.user, worktree, agent.name, options) as chat:
                    race.entrants.create(chat=chat, letter=letter)
                    label = options.get("model", agent.label)
                    who = f"{label} {letter}" if labels.count(label) > 1 else label
                    chat.title = f"{who} · {race}"
                    words = _("This is entrant %(letter)s of a race.") % {"letter": letter}
                    add_item(chat, Item.Kind.STATUS, text=words, data={"race": str(race.id)})
                    if terms.approves_plans:
                        approve_next_plan(chat)
                    own = Operation(user=asked.user, op_id=str(uuid4()))
                    messages.enqueue(chat, own, text, [])
        return record(asked, serialize_race(race), chat)  # so that it is erased with a chat


@operation
def judge_now(asked: Operation, race_id: UUID, at_reset: bool = False) -> JudgingAnswer:
    """Stops the entrants that still run. A finished race is judged again, as its files are now."""
    with changing_race(race_id) as race:
        _require_unsettled(race)
        if race.state == RaceState.RUNNING:
            _stop_the_rest(race.entrants.all(), _("The race was judged before it had finished."))
        elif at_reset and race.judge_resets_at:
            race.judge_again_at = race.judge_resets_at
        elif race.state == RaceState.FINISHED:
            reopen(race)
        return record(asked, JudgingAnswer(id=str(race.id), state=race.state))


@operation
def keep(asked: Operation, race_id: UUID, chat_id: UUID | None, land: bool) -> KeptAnswer:
    """The others are stopped and removed, and each can be recreated with all its work."""
    with changing_race(race_id) as race:
        _require_unsettled(race)
        require_worker(race.repository.host)
        kept = race.entrants.whole().filter(chat=chat_id).first()
        if not kept and (chat_id or land):
            raise NotFound(_("That chat is no entrant of this race."))
        if race.entrants.filter(chat__worktree__state=Worktree.State.CREATING).exists():
            words = _("The entrants' worktrees are still being created. Try again in a moment.")
            raise Refusal("worktree_preparing", words)  # since none can be removed until then
        race.judge_again_at = None
        race.is_settled, others = True, race.entrants.exclude(chat=chat_id)
        _stop_the_rest(others, _("It had not finished when the race ended."))
        cancel_checks(others.values("own_check"))
        for other in others.whole().order_by("chat"):
            _put_away(other.chat.worktree)
        if kept:
            _take_out_of(race, kept)
        if race.is_open:
            finish(race, Result(race.result or Result.UNJUDGED), race.summary)
        landing = _land(asked, kept) if kept and land else None
        answer = KeptAnswer(id=str(race.id), chat=str(chat_id) if kept else None, landing=landing)
        return record(asked, answer)


def _stop_the_rest(entrants: EntrantQuerySet, cause: str) -> None:
    for entrant in entrants.filter(state=EntrantState.RUNNING).order_by("chat"):
        # One that has ended since the last step must not lose its place.
        if standing_of(locked(entrant.chat_id)).state == EntrantState.RUNNING:
            stop_entrant(entrant, cause)


def _take_out_of(race: Race, kept: Entrant) -> None:
    """It is ordinary work from here on."""
    require_present(kept.chat.worktree)
    kept.row.update(is_kept=True)
    Worktree.objects.filter(id=kept.chat.worktree_id).update(when_done=WhenDone.CHECK)
    with changing(kept.chat_id) as chat:
        if chat.title.endswith(f" · {race}"):  # a commit takes it as its message
            chat.title = str(race)


def _land(asked: Operation, kept: Entrant) -> LandingAnswer:
    """Only the files that were checked and shown."""
    if not kept.may_rank:
        words = _("Entrant %(letter)s has not finished with changes that pass the check.")
        raise Refusal("not_passed", words % vars(kept))
    if is_outdated(kept):
        words = _(
            "The files of entrant %(letter)s have changed since they were checked. "
            "Judge the race again, or keep it and land it from its chat."
        )
        raise Refusal("files_changed", words % vars(kept))
    landing = add_landing(asked, kept.chat.worktree_id, Wish(commit=True))
    Landing.objects.filter(id=landing["id"]).update(files_identity=identity_of(kept.snapshot))
    return landing


def _put_away(worktree: Worktree) -> None:
    if worktree.landings.open().exists():
        return  # a user has asked for that too
    for chat_id in in_lock_order(worktree.chats.listed()):
        with changing(chat_id) as chat:
            controls.set_archived(chat, archived=True)
    with suppress(Refusal):  # it is gone already, or was never made
        add_removal(worktree, force=True, delete_branch=None)


def _require_unsettled(race: Race) -> None:
    if race.is_settled:
        raise Refusal("race_settled", _("What to keep of this race has been decided already."))
