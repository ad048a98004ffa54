"""Counting what a turn uses, and holding it to its budgets. It all runs inside a change."""

from django.utils import timezone

from orca_web.platform.english import _
from sessions_app.actions.chats.journal import add_notice, save_item
from sessions_app.actions.chats.stoppages import report_stoppage
from sessions_app.models import Chat, Item, Spend, Turn
from sessions_app.providers.events import CostResumed, Usage
from sessions_app.queries import budgets

QUARTER_HOUR = 900  # seconds. In every time zone, a day begins with one.


def count(chat: Chat, turn: Turn | None, usage: Usage | None) -> dict[str, float]:
    """`usage` is of the turn so far. Returns all that is known of the turn's, for its last item."""
    spends = list(turn.spends.order_by("id")) if turn else []
    if usage:
        _add(chat, turn, spends, usage)
    if not spends:
        return {}
    cost = sum(each.cost_usd or 0 for each in spends)
    return {
        "input_tokens": sum(each.input_tokens for each in spends),
        "output_tokens": sum(each.output_tokens for each in spends),
        **({"cost_usd": cost} if cost else {}),
    }


def count_so_far(chat: Chat, usage: Usage) -> None:
    """What a subagent uses after the end of its turn is added to that turn."""
    if not (turn := chat.turn or chat.turns.order_by("id").last()):
        return
    measures = count(chat, turn, usage)
    for end in () if chat.turn else turn.items.filter(kind=Item.Kind.TURN):
        end.data |= measures
        save_item(chat, end)


def count_on_from(chat: Chat, resumed: CostResumed) -> None:
    if abs(resumed.usd - chat.conversation_cost_usd) > resumed.margin:
        chat.conversation_cost_usd = resumed.usd


def stop_if_spent(chat: Chat) -> bool:
    """Ends the agent's work, if it has any, and holds back the messages that wait."""
    if spent := budgets.spent_budget(chat):
        at = spent.resets_at
        report_stoppage(chat, spent.problem, at, renewable=not at, cut_a_turn=chat.in_turn)
        chat.stop_requested_at = timezone.now() if chat.busy else None
    return bool(spent)


def _add(chat: Chat, turn: Turn | None, spends: list[Spend], usage: Usage) -> None:
    """Stores what `usage` has beyond `spends`."""
    read = max(usage.input_tokens - sum(each.input_tokens for each in spends), 0)
    written = max(usage.output_tokens - sum(each.output_tokens for each in spends), 0)
    cost = _added_cost(chat, usage, sum(each.cost_usd or 0 for each in spends))
    if not (read or written or cost):
        return
    if not (spends and _is_current(chat, spends[-1])):
        spends.append(_new_spend(chat, turn, is_first=not spends))
        if cost is None and budgets.has_dollars_alone(chat):
            words = _("This agent gives no price, so only a budget in tokens could stop it.")
            add_notice(chat, words, warning=True, key="unpriced")
    latest = spends[-1]
    latest.input_tokens += read
    latest.output_tokens += written
    if cost is not None:
        latest.cost_usd = (latest.cost_usd or 0) + cost
        chat.cost_usd += cost
    latest.save()
    if cost is not None and turn and spends[1:]:  # some agents give the price only at the end
        turn.spends.filter(cost_usd=None).update(cost_usd=0)


def _added_cost(chat: Chat, usage: Usage, so_far: float) -> float | None:
    """An agent that knows no price for its model says that it costs nothing."""
    before, total = chat.conversation_cost_usd, usage.conversation_cost_usd
    chat.conversation_cost_usd = total or before
    if usage.cost_usd is not None:
        return usage.cost_usd - so_far if usage.cost_usd else None
    # It may be less than nothing, since a total in mid-turn is rounded.
    return max(total - before, -so_far) if total else None


def _is_current(chat: Chat, spend: Spend) -> bool:
    """A turn may outlast a day or a budget, and each must get only its own part."""
    renewed_at = (chat.parent or chat).budget_renewed_at
    began, now = (each.timestamp() // QUARTER_HOUR for each in (spend.at, timezone.now()))
    return began == now and not (renewed_at and spend.at < renewed_at)


def _new_spend(chat: Chat, turn: Turn | None, *, is_first: bool) -> Spend:
    prompt = turn and turn.prompt
    return Spend(
        turn=turn,
        is_first=is_first,
        at=timezone.now(),
        chat_id=chat.parent_id or chat.id,
        repository_id=chat.worktree.repository_id,
        user_id=prompt.author_id if prompt else chat.creator_id,
        agent=chat.agent,
        of_review=chat.is_reviewer,
    )
