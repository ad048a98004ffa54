"""What a user does with a race."""

import random
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from uuid import UUID, uuid4

from django.utils import timezone
from django.utils.translation import gettext as _
from typing_extensions import TypedDict

from review_app.controller.commands import approve_next_plan
from review_app.landing.actions import LandingAnswer, Wish, add_landing
from review_app.models import Entrant, Race
from review_app.races.serializers import RaceAnswer, serialize_race
from review_app.races.store import changing_race, finish
from review_app.rules.races import LETTERS, PATIENCE, TIME_LIMIT, RaceMove, RaceState, Result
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
    chat: str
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
    with new_worktrees(repository, names, terms.base, made_up=True) as worktrees:
        deadline_at = timezone.now() + timedelta(seconds=terms.time_limit)
        made = repository.races.create(text=text, deadline_at=deadline_at, patience=terms.patience)
        with changing_race(made.id) as race:
            for (agent, options), letter, worktree in zip(chosen, letters, worktrees, strict=True):
                with controls.new_chat(asked.user, worktree, agent.name, options) as chat:
                    race.entrants.create(chat=chat, letter=letter)
                    chat.title = f"{race} · {options.get('model', agent.label)}"
                    words = _("This is entrant %(letter)s of a race.") % {"letter": letter}
                    add_item(chat, Item.Kind.STATUS, text=words, data={"race": str(race.id)})
                    if terms.approves_plans:
                        approve_next_plan(chat)
                    own = Operation(user=asked.user, op_id=str(uuid4()))
                    messages.enqueue(chat, own, text, [])
        return record(asked, serialize_race(race))


@operation
def judge_now(asked: Operation, race_id: UUID) -> JudgingAnswer:
    """Stops the entrants that still run. A finished race is judged again, as its files are now."""
    with changing_race(race_id) as race:
        _require_unsettled(race)
        if race.state == RaceState.RUNNING:
            race.deadline_at = timezone.now()
        elif race.state == RaceState.FINISHED:
            race.state, race.result, race.summary = RaceMove.REOPEN.after(race.state), "", ""
            race.judge, race.prompts = None, 0
            race.deadline_at = timezone.now() + timedelta(seconds=TIME_LIMIT)
            race.entrants.update(state="running", cause="", ended_at=None, snapshot={})
            race.entrants.update(own_check=None, rank=None, finding="", citations=[])
        return record(asked, JudgingAnswer(id=str(race.id), state=race.state))


@operation
def keep(asked: Operation, race_id: UUID, chat_id: UUID, land: bool) -> KeptAnswer:
    """The others are stopped and removed, and each can be recreated with all its work."""
    with changing_race(race_id) as race:
        _require_unsettled(race)
        require_worker(race.repository.host)
        if not (kept := race.entrants.filter(chat=chat_id).first()):
            raise NotFound(_("That chat is no entrant of this race."))
        worktree = kept.chat.worktree
        require_present(worktree)
        race.is_settled = kept.is_kept = True
        kept.save(update_fields=["is_kept"])
        for other in race.entrants.exclude(id=kept.id).order_by("chat"):
            _put_away(other)
        if race.is_open:
            finish(race, Result.UNJUDGED, "")
        with changing(kept.chat_id) as chat:
            chat.title = str(race)  # which its commit takes as its message
        Worktree.objects.filter(id=worktree.id).update(when_done=WhenDone.CHECK)
        landing = add_landing(asked, worktree.id, Wish(commit=True)) if land else None
        return record(asked, KeptAnswer(id=str(race.id), chat=str(chat_id), landing=landing))


def _put_away(entrant: Entrant) -> None:
    worktree = entrant.chat.worktree
    if worktree.landings.open().exists():
        return  # a user has asked for that too
    for chat_id in in_lock_order(worktree.chats.listed()):
        with changing(chat_id) as chat:
            controls.set_archived(chat, archived=True)
    with suppress(Refusal):  # it is gone already, or was never made
        add_removal(worktree, force=True, delete_branch=None)


def _require_unsettled(race: Race) -> None:
    if race.is_settled:
        raise Refusal("race_settled", _("An entrant of this race has been kept already."))
