"""Handing a chat's work to another agent, in a new chat that has its transcript."""

from collections.abc import Mapping
from uuid import UUID

from orca_web.platform.english import _
from sessions_app.actions.chats import controls, messages
from sessions_app.actions.chats.forking import copy_items
from sessions_app.actions.chats.journal import add_item, clear_problem
from sessions_app.actions.chats.recap import cleared_at
from sessions_app.actions.ledger import operation, record, require_users_chat
from sessions_app.actions.transaction import changing, derive_status
from sessions_app.models import AutomationRun, Chat, Item, Operation
from sessions_app.queries import sandbox_policy
from sessions_app.queries.serializers import ChatDetailAnswer, serialize_chat_in_detail
from sessions_app.rules.refusals import Refusal
from sessions_app.rules.status import UNDER_WAY
from sessions_app.supervision import supervisor


@operation
def hand_over(
    asked: Operation, chat_id: UUID, agent: str, options: Mapping[str, str], text: str = ""
) -> ChatDetailAnswer:
    """The new chat keeps the permission mode, unless `options` has another."""
    options, label = controls.checked_options(options), controls.require_agent(agent).label
    text = messages.checked_text(text, may_be_empty=True).strip()
    with changing(chat_id) as source:
        _require_at_rest(source)
        mode = {"permission_mode": source.saved_options["permission_mode"]}
        if sandbox_policy.is_held(asked.user, source.worktree.repository):
            mode = controls.IN_SANDBOX
        with controls.new_chat(asked.user, source.worktree, agent, mode | options) as chat:
            _inherit(chat, source)
            with supervisor().handing_over(source, chat, text) as first:
                first = first or "Carry on from where the work stopped."
                messages.enqueue(chat, asked, first, [])
            clear_problem(source)
            words = _("Handed over to %(agent)s.") % {"agent": label}
            add_item(source, Item.Kind.STATUS, text=words, data={"successor": str(chat.id)})
            source.unread = False
            derive_status(chat)
            return record(asked, serialize_chat_in_detail(chat), chat)


def _require_at_rest(source: Chat) -> None:
    require_users_chat(source)
    messages.require_open(source)
    if source.busy or source.messages.due().exists() or source.supervision in UNDER_WAY:
        raise Refusal("chat_busy", _("This chat is at work. Stop it first, or wait for it."))
    last = source.shown_items.order_by("seq").last()
    if last is None:
        raise Refusal("nothing_to_hand_over", _("Nothing has been said in this chat yet."))
    if "successor" in last.data:  # or two presses would set two agents to the same work
        raise Refusal("handed_over", _("This chat has been handed over already."))


def _inherit(chat: Chat, source: Chat) -> None:
    copy_items(source, chat, source.last_seq + 1, cleared_at(source) + 1)
    # The new agent has no such places in its conversation to go back to.
    chat.messages.update(conversation_id="", agent_ref="", tree_before="", tree_after="")
    words = _("Taken over from %(agent)s.") % {"agent": source.agent_label}
    add_item(chat, Item.Kind.STATUS, text=words, data={"source": str(source.id)})
    chat.title, chat.inherited_seq = source.title, chat.last_seq
    chat.budget_usd, chat.budget_tokens = source.budget_usd, source.budget_tokens
    AutomationRun.objects.filter(chat=source).update(chat=chat)  # so that no later run overlaps it
