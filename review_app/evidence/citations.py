"""What a reviewer may cite: only what its brief or our tools delivered to it."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from django.db.models import Q, QuerySet

from review_app.evidence import events
from review_app.models import Check, Read, Review
from review_app.rules.decisions import Citable
from review_app.rules.paging import merged
from review_app.rules.states import ON_OTHER_FILES, CheckState, Purpose
from sessions_app.models import Chat, Item
from sessions_app.rules.messages import title_from

LEAST_READ = 400  # characters of an event, which is the least that a page of 30 messages gives
STREAMS = ("stdout", "stderr")
IN_THE_BRIEF = "brief"  # in place of a receipt


class Seen:
    """The reads that the reviewer has shown it saw, by repeating a receipt.

    A model can ask for a read and decide in one breath, before any result has reached it.
    """

    def __init__(self, review: Review, receipts: Iterable[str]) -> None:
        self._review = review
        latest = own_reads(review).filter(receipt__in=receipts).order_by("id").last()
        shown = Q(id__lte=latest.id if latest else 0)
        self._reads = review.reads.filter(shown | Q(receipt=IN_THE_BRIEF))

    def events(self) -> dict[int, Citable]:
        review, as_image = self._review, defaultdict(set)
        for read, ranges in _merged(self._reads.filter(source="event")):
            if sum(end - start for start, end in ranges) >= min(read.total, LEAST_READ):
                as_image[read.seq].add(read.image)
        return {
            item.seq: Citable(
                frozenset(events.shows(review, item, image=image) for image in as_image[item.seq]),
                ours=events.standing_of(review, item.seq) != "needs_check",
            )
            for item in events.events_of(review).filter(seq__in=as_image)
            if events.is_settled(review, item)
        }

    def files(self) -> dict[str, Read]:
        """Those whose text, diff or image was delivered to its last character."""
        return {read.path: read for read in self._whole("file", "diff")}

    def checks(self) -> dict[int, bool | None]:
        """Whether each succeeded, or None if it ran on other files. The brief has Orca's own."""
        whole = {(read.seq, read.source) for read in self._whole(*STREAMS)}

        def is_citable(check: Check) -> bool:
            if check.purpose != Purpose.REVIEWER:
                return check.succeeded or check.failed
            return check.state == CheckState.DONE and all(
                (check.number, s) in whole for s in STREAMS
            )

        return {
            check.number: None if check.purpose in ON_OTHER_FILES else check.succeeded
            for check in filter(is_citable, self._review.checks.all())
        }

    def references(self, seqs: Iterable[int]) -> list[dict[str, Any]]:
        """For the record: what exactly was seen of each event."""
        cited = {
            item.seq: item for item in events.events_of(self._review).filter(seq__in=set(seqs))
        }
        found = []
        for read, ranges in _merged(self._reads.filter(source="event", seq__in=cited)):
            item = cited[read.seq]
            label = title_from(events.redacted(item.data.get("subject") or item.text))
            known = {"seq": read.seq, "type": item.kind, "label": label, "sha256": read.digest}
            known |= {"total": read.total, "image": read.image, "ranges": ranges}
            found.append(known | {"truncated": ranges != [[0, read.total]]})
        return found

    def _whole(self, *sources: str) -> list[Read]:
        seen = _merged(self._reads.filter(source__in=sources))
        return [read for read, ranges in seen if ranges == [[0, read.total]]]


def own_reads(review: Review) -> QuerySet[Read]:
    return review.reads.exclude(receipt=IN_THE_BRIEF)


def latest_receipt(review: Review) -> list[str]:
    return list(own_reads(review).order_by("-id").values_list("receipt", flat=True)[:1])


def check_references(review: Review, numbers: Iterable[int]) -> list[dict[str, Any]]:
    return [
        {"type": "check", "check": check.number, "label": title_from(str(check))}
        | {"exit_code": check.exit_code, "snapshot": review.snapshot["tree"]}
        for check in review.checks.filter(number__in=numbers)
    ]


def _merged(reads: QuerySet[Read]) -> list[tuple[Read, list[list[int]]]]:
    parts: dict[object, list[Read]] = defaultdict(list)
    for read in reads.order_by("seq", "image"):
        parts[read.source, read.seq, read.path, read.digest].append(read)
    return [(each[0], merged([r.start, r.end] for r in each)) for each in parts.values()]


def forget_undelivered(review: Review, reviewer: Chat) -> None:
    """After a fault, a read counts only if its result is in the conversation that goes on."""
    calls = reviewer.items.filter(kind=Item.Kind.TOOL, state=Item.State.DONE, data__tool="orca")
    results = "".join(call.data.get("output", "") for call in calls)
    lost = [read.id for read in review.reads.all() if read.receipt not in results]
    review.reads.filter(id__in=lost).delete()
    forget_other_conversations(review, reviewer)


def forget_other_conversations(review: Review, reviewer: Chat) -> None:
    """An agent that had saved nothing starts afresh, and has then read nothing."""
    own_reads(review).exclude(conversation_id=reviewer.conversation_id).delete()
