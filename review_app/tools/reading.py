"""The reviewer's reads. Each says what it delivered, and only that can be cited."""

import json
from typing import Annotated, Literal

from pydantic import Field

from review_app.briefs import failed_reviews
from review_app.evidence import events, index
from review_app.evidence.delivery import Delivery
from review_app.models import Review
from review_app.rules import paging
from review_app.rules.errors import ToolError
from review_app.rules.paging import LONGEST_PAGE, USUAL_PAGE, Page, page_of
from review_app.tools.catalog import Arguments, Json, Seq, Tool
from sessions_app.models import Item
from sessions_app.providers.events import Image

Limit = Annotated[int, Field(ge=1, le=LONGEST_PAGE)]
Offset = Annotated[int, Field(ge=0)]
EventType = Literal["user", "assistant", "reasoning", "tool", "request", "status"]


class ReadingTool(Tool):
    """It changes nothing in the worktree. Some add to an independent review's own record."""

    read_only = True

    def prepare(self, review: Review) -> None:
        """What `change` needs, and is too slow to do under the lock."""

    def change(self, review: Review, *, hurried: bool) -> None:
        """Under the lock, before `read`."""

    def read(self, review: Review, delivery: Delivery) -> Json:
        raise NotImplementedError

    @property
    def hears_the_agent(self) -> bool:
        return True


class ReadContext(ReadingTool):
    name = "read_task_context"
    field: Literal["objective", "criteria", "nodes", "report", "failed_reviews"]
    offset: Offset = 0
    limit: Limit = USUAL_PAGE

    @property
    def hears_the_agent(self) -> bool:
        return self.field in ("report", "failed_reviews")

    def read(self, review: Review, delivery: Delivery) -> Json:
        value = (
            failed_reviews(review) if self.field == "failed_reviews" else review.scope[self.field]
        )
        value = events.redacted_within(value)
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        return {"field": self.field, **page_of(text, self.offset, self.limit)}


class ReadInput(ReadingTool):
    name = "read_task_input"
    from_seq: Annotated[int, Field(ge=0, lt=2**31)] = 1
    limit: Annotated[int, Field(ge=1, le=30)] = 10
    seq: Seq | None = None
    offset: Offset = 0

    @property
    def hears_the_agent(self) -> bool:
        return False

    def read(self, review: Review, delivery: Delivery) -> Json:
        if self.seq:
            item = events.locate(review, self.seq)
            if item.kind != Item.Kind.USER:
                message = f"Event {self.seq} is not a message of the user's."
                raise ToolError("not_an_input", message, "Use read_task_text.", field="seq")
            text = events.text_of(item)
            return delivery.of_text(item, text, page_of(text, self.offset, LONGEST_PAGE))
        said = events.events_of(review).filter(kind=Item.Kind.USER, seq__gte=self.from_seq)
        items = list(said[: self.limit + 1])
        places = [Place(seq=item.seq) for item in items[: self.limit]]
        following = items[self.limit].seq if len(items) > self.limit else None
        return {"messages": _read_all(review, places, delivery), "next_from_seq": following}


class ReadIndex(ReadingTool):
    name = "read_task_evidence_index"
    scope: Literal["current-task", "current-attempt", "changes", "earlier-context", "all"] = (
        "current-task"
    )
    task_id: str | None = None
    node_id: str | None = None
    attempt: int | None = None
    from_seq: Annotated[int, Field(ge=0, lt=2**31)] = 1
    limit: Annotated[int, Field(ge=1, le=index.MOST_ROWS)] = index.USUAL_ROWS
    types: list[EventType] = []
    tool: Annotated[str, Field(max_length=200)] = ""
    errors_only: bool = False

    def read(self, review: Review, delivery: Delivery) -> Json:
        for name in ("task_id", "node_id", "attempt"):
            if getattr(self, name) not in (None, "", review.scope[name]):
                message = f"That {name} is not this review's."
                raise ToolError(
                    "out_of_scope", message, "Omit it.", field=name, valid=review.scope[name]
                )
        return index.page(
            review, self.scope, self.from_seq, self.limit, self.types, self.tool, self.errors_only
        )


class Place(Arguments):
    # Not bounded here, so that one bad item does not spoil the others.
    seq: int
    offset: int = 0
    limit: int = USUAL_PAGE


class ReadBatch(ReadingTool):
    name = "read_task_evidence_batch"
    items: Annotated[list[Place], Field(min_length=1, max_length=6)]

    def read(self, review: Review, delivery: Delivery) -> Json:
        items = _read_all(review, self.items, delivery)
        if not delivery.reads:
            raise ToolError("nothing_read", "No item could be read.", items=items)
        return {"items": items}


class ReadText(ReadingTool):
    name = "read_task_text"
    seq: Seq
    offset: Offset = 0
    limit: Limit = USUAL_PAGE

    def read(self, review: Review, delivery: Delivery) -> Json:
        item = events.locate(review, self.seq)
        text = events.text_of(item)
        return delivery.of_text(item, text, page_of(text, self.offset, self.limit))


class ReadImage(ReadingTool):
    name = "read_task_image"
    seq: Seq
    index: Offset = 0

    def read(self, review: Review, delivery: Delivery) -> Json:
        images = [
            each for each in events.images_of(events.locate(review, self.seq)) if each.image_type
        ]
        if self.index >= len(images):
            message, valid = f"Event {self.seq} has {len(images)} images.", list(range(len(images)))
            raise ToolError("no_such_image", message, "See the index.", field="index", valid=valid)
        image = Image(images[self.index].image_type, images[self.index].read())
        delivery.of_image(image, seq=self.seq)
        return {"seq": self.seq, "index": self.index, "images": len(images)}


TOOLS = (ReadContext, ReadInput, ReadIndex, ReadBatch, ReadText, ReadImage)


def _read_all(review: Review, places: list[Place], delivery: Delivery) -> list[Json]:
    results: dict[int, Json] = {}
    found: dict[int, tuple[Item, str, Page]] = {}
    for number, place in enumerate(places):
        try:
            item = events.locate(review, place.seq)
            text = events.text_of(item)
            found[number] = item, text, page_of(text, place.offset, place.limit)
        except ToolError as error:
            results[number] = {"seq": place.seq, "error": error.body}
    shares = paging.shares([len(page["text"]) for _item, _text, page in found.values()])
    for (number, (item, text, _page)), share in zip(found.items(), shares, strict=True):
        page = page_of(text, places[number].offset, max(share, 1))
        results[number] = delivery.of_text(item, text, page)
    return [results[number] for number in range(len(places))]
