"""Drawing the journal, a block at a time. A block is one item, or one fold of steps."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import groupby

from django.db.models import F, Prefetch
from django.template.loader import render_to_string

from sessions_app.models import Chat, WorktreeJob
from sessions_app.web.folds import fold_of

PAGE_BLOCKS = 40
MOST_TO_REACH = 500  # blocks; the page asks for the rest itself
MESSAGE_PREVIEW = 4000  # characters


@dataclass(frozen=True)
class Page:
    blocks: dict[int, str]
    earlier: int | None  # the block that the page before this one ends at, if there is one


def page(chat: Chat, before: int | None = None, *, reaching: int | None = None) -> Page:
    """A page that is to reach a block may be longer than usual."""
    items = chat.shown_items.filter(block__lt=before) if before else chat.shown_items
    size = PAGE_BLOCKS
    if reaching:
        size += min(items.filter(block__gte=reaching, block=F("seq")).count(), MOST_TO_REACH)
    numbers = list(items.order_by("-block").values_list("block", flat=True).distinct()[: size + 1])
    shown = numbers[:size]
    return Page(draw_blocks(chat, shown), shown[-1] if len(numbers) > size else None)


def draw_blocks(
    chat: Chat, numbers: Collection[int], streamed: Mapping[str, str] | None = None
) -> dict[int, str]:
    """`streamed` has, by item key, text that is ahead of the database."""
    if not numbers:
        return {}
    last_block = chat.shown_items.order_by("-block").values_list("block", flat=True).first()
    items = chat.shown_items.filter(block__in=numbers).order_by("block", "seq")
    items = items.select_related("message__retry", "message__author", "request")
    items = items.prefetch_related(Prefetch("message__attachments", to_attr="attached"))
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
        if rewind := block[0].data.get("rewind"):
            context["undoable"] = not WorktreeJob.objects.filter(undoes=rewind).exists()
        kind = "fold" if block[0].folded else block[0].kind
        drawn[number] = render_to_string(f"items/{kind}.html", context).strip()
    return drawn
