"""What a job's reviewer may cite: only what our tools delivered to it."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from review_app.evidence import events
from review_app.models import Job
from review_app.rules.decisions import Citable
from sessions_app.models import Chat, Item
from sessions_app.rules.messages import title_from


def citable(job: Job) -> dict[int, Citable]:
    as_image = defaultdict(set)
    for seq, image in job.reads.values_list("seq", "image"):
        as_image[seq].add(image)
    return {
        item.seq: Citable(
            frozenset(events.shows(item, image=image) for image in as_image[item.seq]),
            ours=events.standing_of(job, item.seq) != "needs_check",
        )
        for item in events.events_of(job).filter(seq__in=as_image)
        if events.is_settled(job, item)
    }


def references(job: Job, seqs: Iterable[int]) -> list[dict[str, Any]]:
    """For the record: what exactly was seen of each."""
    found: dict[tuple[int, str], dict[str, Any]] = {}
    cited = {item.seq: item for item in events.events_of(job).filter(seq__in=set(seqs))}
    for read in job.reads.filter(seq__in=cited).order_by("seq", "start"):
        item = cited[read.seq]
        label = title_from(events.redacted(item.data.get("subject") or item.text))
        known = {"seq": read.seq, "type": item.kind, "label": label, "sha256": read.digest}
        known |= {"total": read.total, "image": read.image}
        ranges = found.setdefault((read.seq, read.digest), known | {"ranges": []})["ranges"]
        if ranges and read.start <= ranges[-1][1]:
            ranges[-1][1] = max(ranges[-1][1], read.end)
        else:
            ranges.append([read.start, read.end])
    return [each | {"truncated": each["ranges"] != [[0, each["total"]]]} for each in found.values()]


def forget_undelivered(job: Job, reviewer: Chat) -> None:
    """After a fault, a read counts only if its result is in the conversation that goes on."""
    calls = reviewer.items.filter(kind=Item.Kind.TOOL, state=Item.State.DONE, data__tool="orca")
    results = "".join(call.data.get("output", "") for call in calls)
    lost = [read.id for read in job.reads.all() if read.receipt not in results]
    job.reads.filter(id__in=lost).delete()
    forget_other_conversations(job, reviewer)


def forget_other_conversations(job: Job, reviewer: Chat) -> None:
    """An agent that had saved nothing starts afresh, and has then read nothing."""
    job.reads.exclude(conversation_id=reviewer.conversation_id).delete()
