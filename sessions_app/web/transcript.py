"""Drawing the journal, a block at a time. A block is one item, or one fold of steps."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import groupby

from django.template.loader import render_to_string

from sessions_app.models import Chat
from sessions_app.web.folds import fold_of

PAGE_BLOCKS = 40
MESSAGE_PREVIEW = 4000  # characters


@dataclass(frozen=True)
class Page:
    blocks: dict[int, str]
    earlier: int | None  # the block that the page before this one ends at, if there is one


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
    items = items.select_related("message__retry", "request").prefetch_related(
        "message__attachments"
    )
    drawn = {}
    for number, group in groupby(items, lambda item: item.block):
        block = list(group)
        for item in block:
            if streamed and item.streaming:
                item.text = streamed.get(item.key, item.text)
        context = {"chat": chat, "item": block[0], "preview": MESSAGE_PREVIEW}
        if block[0].folded:
            growing = number == last_block and chat.turn_id is not None
            context["fold"] = fold_of(block, growing=growing)
        kind = "fold" if block[0].folded else block[0].kind
        drawn[number] = render_to_string(f"items/{kind}.html", context).strip()
    return drawn
