"""Noting what a brief or a tool gives to a reviewer, since only that can be cited."""

from dataclasses import dataclass, field
from typing import Any

from review_app.evidence import events
from review_app.models import Read, Review
from review_app.rules.paging import Page
from sessions_app.models import Item
from sessions_app.providers.events import Image


@dataclass
class Delivery:
    review: Review
    reads: list[Read] = field(default_factory=list)
    images: list[Image] = field(default_factory=list)

    def of_page(self, text: str, page: Page, **of_what: object) -> Page:
        self.of_part(text, page["range"][0], page["range"][1], **of_what)
        return page

    def of_whole(self, text: str, **of_what: object) -> None:
        self.of_part(text, 0, len(text), **of_what)

    def of_image(self, image: Image, **of_what: object) -> None:
        self.of_part(image.content, 0, len(image.content), image=True, **of_what)
        self.images.append(image)

    def of_text(self, item: Item, text: str, page: Page) -> dict[str, Any]:
        self.of_page(text, page, seq=item.seq)
        standing = events.standing_of(self.review, item.seq)
        return {"seq": item.seq, "type": item.kind, "standing": standing, **page}

    def store(self, receipt: str, conversation_id: str = "") -> None:
        for read in self.reads:
            read.receipt, read.conversation_id = receipt, conversation_id
        Read.objects.bulk_create(self.reads)

    def of_part(self, content: str | bytes, start: int, end: int, **of_what: object) -> None:
        seen = {"start": start, "end": end, "total": len(content), "digest": events.digest(content)}
        self.reads.append(Read(review=self.review, **of_what, **seen))
