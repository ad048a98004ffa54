"""A round's record in words."""

import statistics
from collections import Counter

from tests.chaos import measures
from tests.chaos.judge import judge
from tests.chaos.record import Record

CASES_SHOWN = 5


def report(record: Record) -> str:
    faults = Counter(f"{blow.target}: {blow.how}" for blow in record.blows)
    received = {receipt.text for receipt in record.receipts}
    forgotten = sum(m.state == "delivered" and m.text not in received for m in record.stored)
    lines = [
        f"{len(record.sent)} messages in {len(record.chats)} chats, {record.repeats} repeated "
        f"requests and {len(record.blows)} faults, in {record.seconds:.0f} s",
        *_table("Faults", faults),
        *_table("Outcomes, retries included", Counter(message.state for message in record.stored)),
        *_table("Unconfirmed, by cause", measures.unconfirmed(record)),
        *_table("Rejected, by cause", measures.rejected(record)),
        "\nBroken promises",
    ]
    for promise, cases in judge(record).items():
        lines += [f"{len(cases):6}  {promise}", *(f"{'':10}{c}" for c in cases[:CASES_SHOWN])]
    lines += [
        "\nTimings",
        *(_timing(what, *measured) for what, measured in measures.timings(record).items()),
        f"\nOrca printed {len(record.output.splitlines())} lines, "
        f"with {record.output.count('Traceback (most recent call last)')} tracebacks.",
    ]
    if record.receipts_lag:
        lines.append(f"{forgotten} acknowledged messages never reached the model.")
    return "\n".join(lines)


def _table(title: str, counts: Counter[str]) -> list[str]:
    return [f"\n{title}", *(f"{count:6}  {name}" for name, count in sorted(counts.items()))]


def _timing(what: str, seconds: list[float], target: float) -> str:
    if not seconds:
        return f"  {what}: no case that other faults left alone"
    missed = sum(taken > target for taken in seconds)
    return (
        f"  {what}: median {statistics.median(seconds):.2f} s, longest {max(seconds):.2f} s; "
        f"{missed} of {len(seconds)} over {target:g} s"
    )
