"""Asking the user about a name that a sandboxed agent wants to reach.

A card is a request whose key says which turn it is about, so its answer holds for that turn alone.
It is open only during that turn, and only for a while. Later it can still allow the name for the
repository.
"""

from dataclasses import dataclass
from datetime import timedelta

from django.db.models import QuerySet
from django.utils import timezone

from orca_web.platform.english import _
from sessions_app.actions.chats.journal import add_item, add_notice, call_for_attention, save_item
from sessions_app.actions.transaction import changing_as_owner
from sessions_app.models import Chat, Item, Request
from sessions_app.rules.alerts import AlertEvent
from sessions_app.rules.domains import CARD, Domain, Verdict, covered, read_list
from sessions_app.rules.lease import Claim, LeaseLost

MOST_OPEN, MOST_IN_A_TURN = 5, 20


@dataclass(frozen=True)
class Standing:
    verdict: Verdict
    seconds: float = 0  # for which its card is still open
    key: str = ""  # of that card


def verdict_on(claim: Claim, wanted: Domain, patience: float, key: str = "") -> Standing:
    """With a `key`, it keeps to that card, though its turn be over. It writes only for news."""
    chats = Chat.objects.select_related("lease", "worktree__repository")
    chat = chats.filter(id=claim.chat_id, lease__fence=claim.fence).first()
    if chat is None:
        raise LeaseLost(claim)
    if found := _Question(chat, wanted, patience, key).as_it_stands():
        return found
    with changing_as_owner(claim) as chat:
        question = _Question(chat, wanted, patience, key)
        return question.as_it_stands() or question.move_on()


def call_may_follow(claim: Claim, card_for: Domain | None = None) -> bool:
    """Whether a notice, or a new card for that name, could come above the call that caused it."""
    chats = Chat.objects.select_related("lease", "worktree__repository")
    chat = chats.filter(id=claim.chat_id, lease__fence=claim.fence).first()
    if not (chat and chat.in_turn) or (card_for and not _Question(chat, card_for, 0, "").is_new):
        return False
    others = chat.items.exclude(kind__in=[Item.Kind.REQUEST, Item.Kind.STATUS])
    last = others.order_by("seq").values_list("kind", "state").last()
    return last != (Item.Kind.TOOL, Item.State.OPEN)


def give_up_on(chat: Chat, cards: QuerySet[Request]) -> None:
    for card in cards.filter(state=Request.State.OPEN).select_related("item"):
        card.state, card.item.state = Request.State.INTERRUPTED, Item.State.INTERRUPTED
        card.save()
        save_item(chat, card.item)


def tell_of_private(claim: Claim, wanted: Domain, named: Domain) -> None:
    with changing_as_owner(claim) as chat:
        if not chat.is_prewarmed:
            words = _(
                "The sandbox refused a connection to %(wanted)s, which is a private address. "
                "To allow it, add %(named)s to the allowed domains in the repository's settings."
            )
            add_notice(chat, words % {"wanted": wanted, "named": named}, warning=True)


class _Question:
    def __init__(self, chat: Chat, wanted: Domain, patience: float, key: str) -> None:
        self._chat, self._wanted, self._patience = chat, wanted, timedelta(seconds=patience)
        self._can_wait = chat.in_turn and not chat.stop_requested_at
        self._listed = covered(wanted, read_list(chat.worktree.repository.allowed_domains))
        # A turn has no row until the agent has begun it, so it is known by the one before.
        before = chat.turns.exclude(ended_at=None).order_by("id").values_list("id").last()
        period = f"{chat.id.hex} {chat.lease.fence} {before and before[0]} {chat.in_turn} "
        self._key = key or f"{period}{wanted.entry}"
        self._cards = chat.requests.filter(kind=CARD)
        self._of_turn = self._cards.filter(key__startswith=period)
        self._card = self._cards.filter(key=self._key).select_related("item").first()

    @property
    def is_new(self) -> bool:
        return not (self._card or self.as_it_stands())

    def as_it_stands(self) -> Standing | None:
        """None if a card is to be made or closed."""
        card = self._card
        if card and card.state == Request.State.OPEN:
            left = (card.item.created_at + self._patience - timezone.now()).total_seconds()
            waits = left > 0 and not self._listed
            return Standing(Verdict.WAITING, left, card.key) if waits else None
        if self._listed:
            return Standing(Verdict.LISTED)
        if card:
            answers = {"allow": Verdict.ONCE, "": Verdict.UNANSWERED}
            # What was allowed for the repository has since been taken off its list.
            return Standing(answers.get(card.decision, Verdict.DENIED))
        return None if self._deserves_a_card() else Standing(Verdict.UNASKED)

    def move_on(self) -> Standing:
        card = self._card or self._add_card()
        if self._listed:  # meanwhile, in the settings or in another chat
            card.state, card.decision = Request.State.ANSWERED, "allow_always"
            card.awaited, card.item.state = False, Item.State.DONE
            card.save()
            save_item(self._chat, card.item)
            return Standing(Verdict.LISTED)
        if self._card:
            give_up_on(self._chat, self._cards.filter(id=card.id))
            return Standing(Verdict.UNANSWERED)
        if card.awaited:
            call_for_attention(self._chat, AlertEvent.APPROVAL, card.item.seq)
            return Standing(Verdict.WAITING, self._patience.total_seconds(), card.key)
        return Standing(Verdict.UNANSWERED)

    def _deserves_a_card(self) -> bool:
        if self._chat.is_prewarmed or self._of_turn.count() >= MOST_IN_A_TURN:
            return False
        # What runs in the background would otherwise leave the same card after every turn.
        same = self._cards.filter(key__endswith=f" {self._wanted.entry}")
        return self._can_wait or not same.exists()

    def _add_card(self) -> Request:
        chat, wanted = self._chat, self._wanted
        waits = self._can_wait and self._of_turn.filter(state="open").count() < MOST_OPEN
        about = {"host": str(Domain(wanted.host)), "port": wanted.port}
        words = _("Connect to %(host)s, port %(port)d. The agent can then send data there.")
        item = add_item(
            chat,
            Item.Kind.REQUEST,
            state=Item.State.OPEN if waits else Item.State.INTERRUPTED,
            text=words % about,
            data={**about, "domain": str(wanted.entry), "always": str(wanted.entry)},
        )
        return chat.requests.create(
            item=item,
            kind=CARD,
            fence=chat.lease.fence,
            key=self._key,
            state=Request.State.OPEN if waits else Request.State.INTERRUPTED,
            awaited=waits,
        )
