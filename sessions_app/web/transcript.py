"""Drawing the journal, a block at a time. A block is one item, or one fold of steps."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import groupby

from django.template.loader import render_to_string
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from sessions_app.models import Chat, Item

PAGE_BLOCKS = 40
MESSAGE_PREVIEW = 4000  # characters


@dataclass(frozen=True)
class Page:
    blocks: dict[int, str]
    earlier: int | None  # the block that the page before this one ends at, if there is one


@dataclass(frozen=True)
class Step:
    item: Item
    children: list["Step"]


@dataclass(frozen=True)
class Fold:
    steps: list[Step]
    summary: str
    active: bool
    failed: int
    seconds: float
    last_seq: int


def page(chat: Chat, before: int | None = None) -> Page:
    items = chat.items.filter(block__lt=before) if before else chat.items.all()
    numbers = list(
        items.order_by("-block").values_list("block", flat=True).distinct()[: PAGE_BLOCKS + 1]
    )
    shown = numbers[:PAGE_BLOCKS]
    return Page(draw_blocks(chat, shown), shown[-1] if len(numbers) > PAGE_BLOCKS else None)


def draw_blocks(
    chat: Chat, numbers: Collection[int], streamed: Mapping[str, str] | None = None
) -> dict[int, str]:
    """`streamed` has, by item key, text that is ahead of the database."""
    if not numbers:
        return {}
    last_block = chat.items.order_by("-block").values_list("block", flat=True).first()
    items = chat.items.filter(block__in=numbers).order_by("block", "seq")
    items = items.select_related("message__retry", "request")
    drawn = {}
    for number, group in groupby(items, lambda item: item.block):
        block = list(group)
        for item in block:
            if streamed and item.streaming:
                item.text = streamed.get(item.key, item.text)
        context = {"chat": chat, "item": block[0], "preview": MESSAGE_PREVIEW}
        if block[0].folded:
            growing = number == last_block and chat.turn_id is not None
            context["fold"] = _fold(block, growing=growing)
        kind = "fold" if block[0].folded else block[0].kind
        drawn[number] = render_to_string(f"items/{kind}.html", context).strip()
    return drawn


def _fold(items: list[Item], *, growing: bool) -> Fold:
    steps: dict[int | None, Step] = {item.id: Step(item, []) for item in items}
    top: list[Step] = []
    for step in steps.values():
        parent = steps.get(step.item.parent_id)
        (parent.children if parent else top).append(step)
    return Fold(
        steps=top,
        summary=_summary([step.item for step in top]),
        active=growing or any(item.state == Item.State.OPEN for item in items),
        failed=sum(item.state == Item.State.FAILED for item in items),
        seconds=(max(item.updated_at for item in items) - items[0].created_at).total_seconds(),
        last_seq=items[-1].seq,
    )


def _summary(items: list[Item]) -> str:
    tools = [item for item in items if item.kind == Item.Kind.TOOL]
    counts = Counter(item.data["tool"] for item in tools)
    for kind in counts.keys() & {"read", "edit"}:
        counts[kind] = len({item.data["subject"] for item in tools if item.data["tool"] == kind})
    summary = ", ".join(_phrase(kind, count) % {"n": count} for kind, count in counts.items())
    return summary[:1].upper() + summary[1:] if summary else _("Reasoning")


def _phrase(kind: str, n: int) -> str:
    match kind:
        case "read":
            return ngettext("read %(n)d file", "read %(n)d files", n)
        case "edit":
            return ngettext("edited %(n)d file", "edited %(n)d files", n)
        case "command":
            return ngettext("ran %(n)d command", "ran %(n)d commands", n)
        case "search":
            return ngettext("ran %(n)d search", "ran %(n)d searches", n)
        case "fetch":
            return ngettext("fetched %(n)d page", "fetched %(n)d pages", n)
        case "agent":
            return ngettext("used %(n)d subagent", "used %(n)d subagents", n)
        case "todo":
            return _("updated the to-do list")
        case _:
            return ngettext("used %(n)d tool", "used %(n)d tools", n)
