"""Finding events. A row says where to read, and can be cited only if a brief has it whole."""

from collections.abc import Sequence
from typing import Any

from review_app.evidence import events
from review_app.evidence.delivery import Delivery
from review_app.models import Review
from sessions_app.models import Item

SUMMARY, SUMMARY_END = 700, 250  # characters
USUAL_ROWS, MOST_ROWS = 20, 50
BEGINS_AT = {
    "current-task": "task_from",
    "current-attempt": "attempt_from",
    "changes": "changes_from",
}


def page(
    review: Review,
    scope: str,
    from_seq: int = 1,
    limit: int = USUAL_ROWS,
    types: Sequence[str] = (),
    tool: str = "",
    errors_only: bool = False,
    *,
    in_brief: Delivery | None = None,
) -> dict[str, Any]:
    """A brief gets the newest rows."""
    first = review.scope[BEGINS_AT[scope]] if scope in BEGINS_AT else 1
    last = review.scope["task_from"] - 1 if scope == "earlier-context" else review.scope["cutoff"]
    found = events.events_of(review).filter(seq__gte=max(first, from_seq), seq__lte=last)
    found = found.filter(kind__in=types) if types else found.exclude(kind=Item.Kind.REASONING)
    if tool:
        found = found.filter(kind=Item.Kind.TOOL, text__istartswith=tool)
    elif scope != "all":  # calls to us prove nothing
        found = found.exclude(kind=Item.Kind.TOOL, data__tool="orca", state=Item.State.DONE)
    if errors_only:
        found = found.filter(state__in=[Item.State.FAILED, Item.State.INTERRUPTED])
    skipped = max(found.count() - limit, 0) if in_brief else 0
    items = list(found.select_related("message", "request")[skipped : skipped + limit + 1])
    return {
        **({"earlier_rows": skipped} if skipped else {}),
        "scope": scope,
        "range": [first, last],
        "rows": [_row(review, item, in_brief) for item in items[:limit]],
        "next_from_seq": items[limit].seq if len(items) > limit else None,
    }


def _row(review: Review, item: Item, in_brief: Delivery | None) -> dict[str, Any]:
    row: dict[str, Any] = {"seq": item.seq, "type": item.kind}
    if not events.is_settled(review, item):
        return row | {
            "result": "unfinished at the cutoff",
            "summary": events.redacted(item.data.get("name", "")),
        }
    if item.kind == Item.Kind.TOOL:
        row |= {"tool": item.data["name"], "result": events.result_of(item)}
        if row["result"] == "succeeded" and (caveat := events.caveat(review, item)):
            row["caveat"] = caveat
    if item.kind == Item.Kind.USER:
        row["standing"] = events.standing_of(review, item.seq)
    if images := len(item.data.get("images", [])):
        row["images"] = images
    text = events.text_of(item, whole=False)
    if len(text) > SUMMARY:  # a command's verdict is usually its last line
        end = "" if item.data.get("clipped") else text[-SUMMARY_END:]
        text = f"{text[: SUMMARY - len(end) - 1]}…{end}"
    elif in_brief and text and not item.data.get("clipped"):
        in_brief.of_whole(text, seq=item.seq)
        row["whole"] = True
    return row | {"summary": text}
