"""Drawing the journal, a block at a time. A block is one item, or one fold of steps."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from uuid import UUID

from django.db.models import F, Prefetch, QuerySet, prefetch_related_objects
from django.template.loader import render_to_string

from orca_web.queries import Compiled
from sessions_app.actions.journal import in_last_block
from sessions_app.models import Chat, Item, Message, WorktreeJob
from sessions_app.web.folds import fold_of

PAGE_BLOCKS = 40
MOST_TO_REACH = 500  # blocks; the page asks for the rest itself
FEW_BLOCKS = 3  # a compiled query for each is quicker than building one for all
LAST_POSSIBLE = 2**31 - 1
MESSAGE_PREVIEW = 4000  # characters


@dataclass(frozen=True)
class Page:
    blocks: dict[int, str]
    earlier: int | None  # the block that the page before this one ends at, if there is one


def page(chat: Chat, before: int | None = None, *, reaching: int | None = None) -> Page:
    """A page that is to reach a block may be longer than usual."""
    last = min(before - 1, LAST_POSSIBLE) if before else LAST_POSSIBLE
    size = PAGE_BLOCKS
    if reaching:
        between = chat.shown_items.filter(block__range=(reaching, last), block=F("seq"))
        size += min(between.count(), MOST_TO_REACH)
    numbers = _numbers(chat.id, last, most=size + 1)
    shown = numbers[:size]
    items = _items(chat.id, shown[-1], shown[0]) if shown else []
    return Page(_draw(chat, items, {}), shown[-1] if len(numbers) > size else None)


def draw_blocks(
    chat: Chat, numbers: Collection[int], streamed: Mapping[str, str] | None = None
) -> dict[int, str]:
    """`streamed` has, by item key, text that is ahead of the database."""
    if len(numbers) <= FEW_BLOCKS:
        items = [item for number in sorted(numbers) for item in _items(chat.id, number, number)]
    else:
        items = list(_with_details(chat.id).filter(block__in=numbers))
    return _draw(chat, items, streamed or {})


def attach_files(chat: Chat, messages: Sequence[Message]) -> None:
    """Gives `attached` to those that have any."""
    if numbers := [message.number for message in messages]:
        having = set(_having_files(chat.id, min(numbers), max(numbers)))
        wanting = [message for message in messages if message.number in having]
        prefetch_related_objects(wanting, Prefetch("attachments", to_attr="attached"))


def _draw(chat: Chat, items: Sequence[Item], streamed: Mapping[str, str]) -> dict[int, str]:
    attach_files(chat, [item.message for item in items if item.message])
    last = in_last_block.first(chat.id) if chat.turn_id else None
    drawn = {}
    for number, group in groupby(items, lambda item: item.block):
        block = list(group)
        for item in block:
            if item.streaming:
                item.text = streamed.get(item.key, item.text)
        context = {"chat": chat, "item": block[0], "preview": MESSAGE_PREVIEW}
        if block[0].folded:
            context["fold"] = fold_of(block, growing=last is not None and number == last.block)
        if rewind := block[0].data.get("rewind"):
            context["undoable"] = not WorktreeJob.objects.filter(undoes=rewind).exists()
        kind = "fold" if block[0].folded else block[0].kind
        drawn[number] = render_to_string(f"items/{kind}.html", context).strip()
    return drawn


@Compiled
def _numbers(chat_id: UUID, last: int, *, most: int) -> QuerySet[Item, int]:
    shown = Item.objects.filter(chat=chat_id, block__lte=last).shown()
    return shown.order_by("-block").values_list("block", flat=True).distinct()[:most]


@Compiled
def _items(chat_id: UUID, first: int, last: int) -> QuerySet[Item]:
    return _with_details(chat_id).filter(block__gte=first, block__lte=last)


def _with_details(chat_id: UUID) -> QuerySet[Item]:
    shown = Item.objects.filter(chat=chat_id).shown()
    shown = shown.select_related("message__retry", "message__author", "request")
    return shown.order_by("block", "seq")


@Compiled
def _having_files(chat_id: UUID, first: int, last: int) -> QuerySet[Message, int]:
    messages = Message.objects.filter(chat=chat_id, number__gte=first, number__lte=last)
    return messages.filter(attachments__isnull=False).values_list("number", flat=True)
