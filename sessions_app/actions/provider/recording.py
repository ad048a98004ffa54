"""Storing what a provider said. Every function here runs inside its owner's change."""

import json
from dataclasses import asdict, dataclass
from typing import assert_never

from orca_web.platform.english import _
from sessions_app.actions.approvals import allow_if_remembered, may_use_rules
from sessions_app.actions.chats import options
from sessions_app.actions.chats.command_context import leave_out
from sessions_app.actions.chats.delivery import move, pause_queue
from sessions_app.actions.chats.journal import (
    add_item,
    add_notice,
    call_for_attention,
    find_item,
    item_key,
    report_problem,
    save_item,
    store_clipped,
)
from sessions_app.actions.provider import spending, turns
from sessions_app.actions.worktrees.diff_stats import measure_soon
from sessions_app.models import Attachment, Chat, Conversation, Item, Message, Request
from sessions_app.providers import events
from sessions_app.queries import problems
from sessions_app.rules.alerts import AlertEvent
from sessions_app.rules.messages import MessageMove
from sessions_app.rules.problems import Problem


@dataclass(frozen=True)
class TextSoFar:
    key: str
    kind: events.TextKind
    text: str


@dataclass(frozen=True)
class OptionSkipped:
    name: events.OptionName


News = events.Event | TextSoFar | OptionSkipped


def record(chat: Chat, news: News) -> Problem | None:
    """Returns a problem if the provider must not go on."""
    match news:
        case events.Ready():
            chat.catalog = asdict(news)
        case events.ConversationKnown():
            return _know_conversation(chat, news.conversation_id)
        case events.ConversationCleared():
            chat.epoch += 1
            forget_conversation(chat)
            leave_out(chat, chat.commands.unsent())
            words = _("Conversation cleared. The agent no longer sees what is above.")
            add_item(chat, Item.Kind.STATUS, text=words, data={"cleared": True})
        case events.OptionReported():
            chat.reported_options[news.name] = news.value
        case events.OptionAnswered():
            options.record_answer(chat, news)
        case events.OptionChosen():
            options.record_choice(chat, news)
        case OptionSkipped():
            options.record_skip(chat, news.name)
        case events.Acknowledged() | events.NotTaken():
            for message in chat.messages.sending():
                if str(message.id) == news.message_id:
                    _settle_message(chat, message, news)
        case events.TurnStarted():
            turns.start_turn(chat)
        case events.TurnEnded():
            _end_turn(chat, news)
        case TextSoFar() | events.TextFinished():
            _store_text(chat, news)
        case events.ToolStarted():
            _start_tool(chat, news)
        case events.ToolFinished():
            _finish_tool(chat, news)
        case events.RequestOpened():
            _open_request(chat, news)
        case events.RequestWithdrawn():
            _withdraw_request(chat, news.key)
        case events.Notice():
            add_notice(chat, news.text, warning=news.warning, key=_key(chat, f"notice:{news.key}"))
        case events.BackgroundTasks():
            chat.background_tasks = news.count
        case events.UsedSoFar():
            spending.count_so_far(chat, news.usage)
        case events.CostResumed():
            spending.count_on_from(chat, news)
        case events.ContextUsed():
            chat.context_used = min(news.tokens / news.capacity, 1)
        case events.StartRefused() | events.TextDelta() | events.ToolPrinted():
            pass  # the run turns these into an ending, into text so far, and into a log
        case _:
            assert_never(news)
    return None


def adopt_conversation(chat: Chat, conversation_id: str) -> None:
    chat.conversation_id = conversation_id
    if conversation_id and chat.has_portable_conversation:
        known = Conversation(id=conversation_id, chat=chat)
        Conversation.objects.bulk_create([known], ignore_conflicts=True)


def forget_conversation(chat: Chat) -> None:
    chat.conversation_id, chat.conversation_cost_usd = "", 0
    chat.context_used = None
    chat.conversation_begun = chat.conversation_has_history = False


def _key(chat: Chat, provider_key: str) -> str:
    return item_key(chat.lease.fence, provider_key)


def _parent(chat: Chat, provider_key: str) -> Item | None:
    return find_item(chat, _key(chat, provider_key)) if provider_key else None


def _know_conversation(chat: Chat, stated: str) -> Problem | None:
    if not chat.conversation_id:
        adopt_conversation(chat, stated)
    if stated == chat.conversation_id:
        return None
    ids = {"asked": chat.conversation_id, "stated": stated}
    cause = _("we asked for %(asked)s, and it opened %(stated)s.") % ids
    return problems.conversation_lost(chat.profile, cause)


def _settle_message(
    chat: Chat, message: Message, receipt: events.Acknowledged | events.NotTaken
) -> None:
    if isinstance(receipt, events.Acknowledged):
        chat.conversation_begun = True  # again, as it may have been written before a /clear ran
        move(chat, message, MessageMove.ACKNOWLEDGE)
        return
    problem = problems.not_taken(chat.profile, receipt.refusal)
    move(chat, message, MessageMove.TAKE_BACK)
    move(chat, message, MessageMove.REJECT, problem)
    chat.pending_turn_start = False
    if receipt.refusal and not chat.in_turn:
        report_problem(chat, problem, again=message)
        pause_queue(chat)


def _end_turn(chat: Chat, ended: events.TurnEnded) -> None:
    if not chat.in_turn and ended.outcome != "failed":
        return
    if chat.turn_id is None:
        # The agent ended a turn that it never began, so it has seen the message.
        for message in chat.messages.sending():
            move(chat, message, MessageMove.ACKNOWLEDGE)
    if ended.cut_short:
        chat.turns.filter(id=chat.turn_id or 0).update(cut_short=True)
    if ended.outcome == "completed":
        turns.complete_turn(chat, ended.usage)
    elif ended.outcome == "stopped":
        turns.stop_turn(chat, ended.usage)
        if chat.background_tasks and not chat.stop_forced:
            chat.stop_requested_at = None  # it was for this turn, not for what earlier ones left
    else:
        failure = ended.failure or events.Failure("provider_error", _("The turn failed."))
        turns.fail_turn(
            chat, problems.reported(chat.profile, failure), ended.usage, failure.resets_at
        )


def _store_text(chat: Chat, text: TextSoFar | events.TextFinished) -> None:
    state = Item.State.OPEN if isinstance(text, TextSoFar) else Item.State.DONE
    key = _key(chat, text.key)
    item = find_item(chat, key)
    if item is None:
        parent = None if isinstance(text, TextSoFar) else _parent(chat, text.parent)
        add_item(chat, text.kind, key=key, text=text.text, state=state, parent=parent)
    elif state == Item.State.DONE or (item.streaming and len(text.text) > len(item.text)):
        item.text, item.state = text.text, state
        save_item(chat, item)


def _start_tool(chat: Chat, started: events.ToolStarted) -> None:
    key = _key(chat, started.key)
    item = find_item(chat, key) or add_item(
        chat, Item.Kind.TOOL, key=key, state=Item.State.OPEN, parent=_parent(chat, started.parent)
    )
    _store_call(chat, item, started.call)


def _finish_tool(chat: Chat, finished: events.ToolFinished) -> None:
    item = find_item(chat, _key(chat, finished.key))
    if item is None:
        return
    cut_short = finished.failed and chat.stop_requested_at is not None
    item.state = Item.State.FAILED if finished.failed else Item.State.DONE
    if cut_short:
        item.state = Item.State.INTERRUPTED
    item.data["exit_code"] = finished.exit_code
    item.data["images"] = [
        str(Attachment.objects.store(item.data["name"], image.content, item=item).id)
        for image in finished.images
    ]
    if item.data["tool"] not in ("read", "search", "fetch", "todo", "orca"):
        measure_soon(chat.worktree)
    texts = {"output": finished.output}
    if finished.diff:
        texts["diff"] = finished.diff
        item.data |= _lines_changed(finished.diff)
    store_clipped(chat, item, texts)


def _store_call(chat: Chat, item: Item, call: events.ToolCall) -> None:
    item.text = f"{call.name} {call.subject[:500]}".strip()
    item.data |= {"name": call.name, "tool": call.kind, "description": call.description[:500]}
    item.data |= _lines_changed(call.diff)
    if call.todos:
        item.data["todos"] = list(map(asdict, call.todos))
    arguments = json.dumps(call.arguments, indent=2, ensure_ascii=False) if call.arguments else ""
    store_clipped(chat, item, {"subject": call.subject, "diff": call.diff, "arguments": arguments})


def _lines_changed(diff: str) -> dict[str, int]:
    lines = "\n" + diff
    return {"added": lines.count("\n+"), "removed": lines.count("\n-")}


def _open_request(chat: Chat, opened: events.RequestOpened) -> None:
    key = _key(chat, f"request:{opened.key}")
    if find_item(chat, key):
        return
    call = _parent(chat, opened.tool_key)
    item = add_item(
        chat,
        Item.Kind.REQUEST,
        # Drawn with its call, unless that is so far up that the user would not see it.
        parent=call if call and not chat.items.filter(block__gt=call.block).exists() else None,
        key=key,
        state=Item.State.OPEN,
        text=opened.plan or "\n".join(question.text for question in opened.questions),
        data={
            "questions": list(map(asdict, opened.questions)),
            "always": opened.always,
            "reason": opened.reason,
            "risky": opened.risky,
            "note_with_allow": opened.note_with_allow,
        },
    )
    if opened.kind == "approval" and opened.call:
        if opened.rule and not (opened.risky or opened.rule.fault) and may_use_rules(chat):
            item.data["rule"] = asdict(opened.rule)
        _store_call(chat, item, opened.call)
    request = chat.requests.create(
        item=item, kind=opened.kind, fence=chat.lease.fence, key=opened.key
    )
    if not allow_if_remembered(chat, request):
        call_for_attention(chat, AlertEvent(opened.kind), item.seq)


def _withdraw_request(chat: Chat, key: str) -> None:
    for request in chat.requests.filter(awaited=True, key=key):
        if request.state == Request.State.OPEN:
            request.state = Request.State.INTERRUPTED
            turns.close_items(chat, Item.State.INTERRUPTED, id=request.item_id)
        request.awaited, request.secret_answers = False, {}
        request.save()
