"""The primary's journal as a reviewer sees it: cut off, redacted, and without the supervisor."""

import hashlib
import json
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from django.conf import settings
from django.db.models import Q, QuerySet

from orca_web.platform.text import redact, secrets_in
from review_app.models import Review
from review_app.rules.decisions import Shows
from review_app.rules.errors import ToolError
from review_app.rules.states import OF_WORK, ReviewKind
from sessions_app.models import Attachment, Chat, Item
from sessions_app.processes.scripts import may_hide_a_failure
from sessions_app.rules.messages import MessageState

Kind = Item.Kind
TYPES = (Kind.USER, Kind.ASSISTANT, Kind.REASONING, Kind.TOOL, Kind.REQUEST, Kind.STATUS)
TOOL_SHOWS = {
    **dict.fromkeys(["read", "search", "edit", "fetch", "other"], Shows.TEXT),
    "command": Shows.RUNTIME,
}


def journal(chat: Chat) -> QuerySet[Item]:
    delivered = Q(message=None) | Q(message__state=MessageState.DELIVERED)
    return chat.shown_items.filter(delivered, kind__in=TYPES).order_by("seq")


def events_of(review: Review) -> QuerySet[Item]:
    return journal(review.chat).filter(seq__lte=review.scope["cutoff"])


def is_settled(review: Review, item: Item) -> bool:
    """A result that came after the cutoff lies beyond it, though its call does not."""
    cut_at = datetime.fromisoformat(review.scope["cut_at"])
    return item.state != Item.State.OPEN and item.updated_at <= cut_at


def locate(review: Review, seq: int) -> Item:
    cutoff = review.scope["cutoff"]
    item = events_of(review).filter(seq=seq).first() if 0 < seq <= cutoff else None
    advice = "Take a seq from read_task_evidence_index."
    if item is None:
        message = f"There is no event {seq} in this review's scope."
        raise ToolError("no_such_event", message, advice, field="seq", valid=[1, cutoff])
    if not is_settled(review, item):
        message = f"Event {seq} had not finished at the cutoff."
        raise ToolError("event_unsettled", message, advice, field="seq")
    return item


def text_of(item: Item, *, whole: bool = True) -> str:
    data = item.data
    if whole and data.get("clipped"):
        data = data | {t.field: t.text for t in item.full_texts.filter(field__in=data["clipped"])}
    parts = [_call(item, data) if "name" in data else item.text]
    if item.kind == Kind.REQUEST:
        request = item.request
        answers = json.dumps(request.answers, ensure_ascii=False) if request.answers else ""
        parts.append(f"[the user's answer: {request.decision or 'none'}] {answers} {request.note}")
    if item.message:
        parts += [f"[attached: {each.name}]" for each in item.message.attachments.all()]
    return redacted("\n".join(parts).strip())


def redacted(text: str) -> str:
    return redact(text, secrets_in(settings.ORCA.user_environment))


def redacted_within(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: redacted_within(each) for name, each in value.items()}
    if isinstance(value, list):
        return list(map(redacted_within, value))
    return redacted(value) if isinstance(value, str) else value


def images_of(item: Item) -> list[Attachment]:
    if item.message:
        return list(item.message.attachments.exclude(image_type="").order_by("created_at"))
    return [Attachment.objects.get(id=each) for each in item.data.get("images", [])]


def result_of(item: Item) -> str:
    if item.data.get("exit_code"):
        return f"failed, exit {item.data['exit_code']}"
    return "succeeded" if item.state == Item.State.DONE else item.state


def shows(review: Review, item: Item, *, image: bool) -> Shows:
    if item.kind != Kind.TOOL:
        return Shows.NOTHING
    if item.state != Item.State.DONE or item.data.get("exit_code"):
        return Shows.FAILURE
    if item.seq < _counts_from(review):
        return Shows.NOTHING
    if image:
        return Shows.IMAGE
    return Shows.TEXT if caveat(review, item) else TOOL_SHOWS.get(item.data["tool"], Shows.NOTHING)


def caveat(review: Review, item: Item) -> str:
    """Why an agent's command that succeeded cannot prove a runtime criterion, if it cannot."""
    if item.data.get("tool") != "command" or review.kind not in OF_WORK:
        return ""
    if review.kind == ReviewKind.FINAL and review.can_run:
        return "only Orca's own checks prove the final files"
    in_background = '"run_in_background": true' in item.data.get("arguments", "")
    if in_background or may_hide_a_failure(item.data.get("subject", "")):
        return "its exit status can hide a failure, as after a pipe"
    later = events_of(review).filter(seq__gt=item.seq, kind=Kind.TOOL)
    tools = set(later.values_list("data__tool", flat=True))
    # Our record lags the agent a little, so a later command may have begun before its end.
    ran_at = item.created_at if "command" in tools else item.updated_at
    changed = "edit" in tools or (review.files_changed_at and review.files_changed_at > ran_at)
    return "files have changed since it ran" if changed else ""


def _counts_from(review: Review) -> int:
    """What came before is of work that had to be redone."""
    judged = [
        node
        for node in review.scope["nodes"]
        if review.kind == ReviewKind.FINAL or node["id"] == review.scope["node_id"]
    ]
    return min((n["began_at_seq"] if n["attempt"] > 1 else 0 for n in judged), default=0)


def standing_of(review: Review, seq: int) -> str:
    if seq in review.scope["bound"]:
        return "bound"
    return "in_task" if seq >= review.scope["task_from"] else "needs_check"


def digest(content: str | bytes) -> str:
    return hashlib.sha256(content.encode() if isinstance(content, str) else content).hexdigest()


def _call(item: Item, data: Mapping[str, str]) -> str:
    head = [f"{data['name']} {data.get('subject', '')}", data.get("arguments"), data.get("diff")]
    result = [f"[{result_of(item)}]", data.get("output")] if item.kind == Kind.TOOL else []
    return "\n".join(filter(None, [*head, *result]))
