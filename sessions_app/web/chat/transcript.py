"""Drawing the journal, a block at a time. A block is one item, or one fold of steps."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from django.db.models import F, Prefetch, QuerySet, prefetch_related_objects
from django.template.loader import render_to_string

from sessions_app.actions.chats.journal import in_last_block
from sessions_app.models import Chat, HostJob, Item, Message
from sessions_app.web.chat.folds import fold_of

# The latest page is kept small, since the user waits for it.
LATEST_BLOCKS, PAGE_BLOCKS = 20, 40
# Characters of the agent's text at which a page ends early.
LATEST_TEXT, EARLIER_TEXT = 20_000, 100_000
MOST_TO_REACH = 500  # blocks; the page asks for the rest itself
LAST_POSSIBLE = 2**31 - 1
MESSAGE_PREVIEW = 4000  # characters


@dataclass(frozen=True)
class Page:
    blocks: dict[int, str]
    streaming: list[Item]  # the texts among them that were still growing
    earlier: int | None = None  # the block that the page before this one ends at, if there is one


def page(chat: Chat, before: int | None = None, *, reaching: int | None = None) -> Page:
    """A page that is to reach a block may be longer than usual."""
    last = min(before - 1, LAST_POSSIBLE) if before else LAST_POSSIBLE
    size = PAGE_BLOCKS if before else LATEST_BLOCKS
    if reaching:
        between = chat.shown_items.filter(block__range=(reaching, last), block=F("seq"))
        size += min(between.count(), MOST_TO_REACH)
    latest_first = chat.shown_items.filter(block__lte=last).order_by("-block")
    numbers = list(latest_first.values_list("block", flat=True).distinct()[: size + 1])
    shown = numbers[:size]
    items = list(_with_details(chat).filter(block__range=(shown[-1], shown[0]))) if shown else []
    items = _until_enough(items, EARLIER_TEXT if before else LATEST_TEXT, reaching or LAST_POSSIBLE)
    earlier = items[0].block if items and items[0].block > numbers[-1] else None
    return replace(_draw(chat, items, {}, whole=reaching), earlier=earlier)


def _until_enough(items: list[Item], characters: int, reaching: int) -> list[Item]:
    """The latest blocks, so that a chat of long answers opens as quickly as any other."""
    for last in reversed(items):
        characters -= 0 if last.message else len(last.text)
        if characters <= 0 and last.block <= reaching:
            return [item for item in items if item.block >= last.block]
    return items


def draw_blocks(
    chat: Chat, numbers: Collection[int], streamed: Mapping[str, str] | None = None
) -> Page:
    """`streamed` has, by item key, text that is ahead of the database."""
    return _draw(chat, list(_with_details(chat).filter(block__in=numbers)), streamed or {})


def attach_files(messages: Sequence[Message]) -> None:
    """Gives `attached` to those that have any."""
    if messages:
        links = Message.attachments.through.objects.filter(message__in=messages)
        having = set(links.values_list("message", flat=True))
        wanting = [message for message in messages if message.id in having]
        prefetch_related_objects(wanting, Prefetch("attachments", to_attr="attached"))


def _draw(
    chat: Chat, items: Sequence[Item], streamed: Mapping[str, str], whole: int | None = None
) -> Page:
    attach_files([item.message for item in items if item.message])
    last = in_last_block(chat) if chat.turn_id else None
    drawn = {}
    for number, group in groupby(items, lambda item: item.block):
        block = list(group)
        for item in block:
            if item.streaming:
                item.text = streamed.get(item.key, item.text)
        context = {"chat": chat, "item": block[0], "preview": MESSAGE_PREVIEW}
        if number == whole:  # a search may have matched anywhere in it
            context["preview"] = max(MESSAGE_PREVIEW, len(block[0].text))
        if block[0].folded:
            context["fold"] = fold_of(block, growing=last is not None and number == last.block)
        if rewind := block[0].data.get("rewind"):
            context["undoable"] = not HostJob.objects.filter(undoes=rewind).exists()
        kind = "fold" if block[0].folded else block[0].kind
        drawn[number] = render_to_string(f"items/{kind}.html", context).strip()
    return Page(drawn, [item for item in items if item.streaming])


def _with_details(chat: Chat) -> QuerySet[Item]:
    shown = chat.shown_items.select_related("message__retry", "message__author", "request")
    return shown.order_by("block", "seq")
