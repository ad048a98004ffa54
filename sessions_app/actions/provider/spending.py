"""Counting what a turn uses, and holding it to its budgets. It all runs inside a change."""

from django.utils import timezone

from sessions_app.actions.chats.stoppages import report_stoppage
from sessions_app.models import Chat, Spend
from sessions_app.providers.events import Usage
from sessions_app.queries.budgets import spent_budget


def count(chat: Chat, usage: Usage | None) -> Spend | None:
    """`usage` is of the turn so far. Returns all that is known of the turn's."""
    spend = Spend.objects.filter(turn=chat.turn_id).first() if chat.turn_id else None
    if usage is None:
        return spend
    before = (spend and spend.cost_usd) or 0
    cost = before
    if (total := usage.conversation_cost_usd) is not None:
        # A killed agent may not have saved its total, and counts again from a lower one.
        cost = max(before + total - chat.conversation_cost_usd, 0)
        chat.conversation_cost_usd = total
        chat.cost_usd += cost - before
    if not (spend or cost or usage.input_tokens or usage.output_tokens):
        return None
    spend = spend or _new_spend(chat)
    # An agent that knows no price for its model says that it costs nothing.
    spend.cost_usd, spend.at = cost or None, timezone.now()
    spend.input_tokens = max(spend.input_tokens, usage.input_tokens)
    spend.output_tokens = max(spend.output_tokens, usage.output_tokens)
    spend.save()
    return spend


def stop_if_spent(chat: Chat) -> bool:
    """Ends the turn, if there is one, and holds back the messages that wait."""
    if spent := spent_budget(chat):
        at = spent.resets_at
        report_stoppage(chat, spent.problem, at, renewable=not at, cut_a_turn=chat.in_turn)
        chat.stop_requested_at = timezone.now() if chat.in_turn else None
    return bool(spent)


def _new_spend(chat: Chat) -> Spend:
    prompt = chat.turn and chat.turn.prompt
    return Spend(
        turn=chat.turn,
        chat_id=chat.parent_id or chat.id,
        repository_id=chat.worktree.repository_id,
        user_id=prompt.author_id if prompt else chat.creator_id,
        agent=chat.agent,
        of_review=chat.is_reviewer,
    )
