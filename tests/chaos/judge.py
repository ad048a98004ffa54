"""From a round's record to its broken promises. Pure."""

from collections import Counter, defaultdict
from itertools import combinations

from tests.chaos.record import Record

OUTCOMES = {"delivered", "rejected", "withdrawn", "unconfirmed"}


def judge(record: Record) -> dict[str, list[str]]:
    """The cases of each broken promise. Every list should be empty."""
    times_received = Counter(receipt.text for receipt in record.receipts)
    times_stored = Counter(message.text for message in record.stored if not message.is_retry)
    home = {sent.text: sent.chat for sent in record.sent}
    may_have_gone = {m.text for m in record.stored if m.state not in ("rejected", "withdrawn")}
    return {
        "accepted without a visible outcome": _without_outcome(record),
        "stored twice": [text for text, times in times_stored.items() if times > 1],
        "repeats answered differently": record.unequal_answers,
        "delivered twice": [text for text, times in times_received.items() if times > 1],
        "out of order": _out_of_order(record),
        "to the wrong chat": [
            f"{receipt.text} reached {receipt.chat}"
            for receipt in record.receipts
            if home.get(receipt.text, receipt.chat) != receipt.chat
        ],
        "said delivered, never received": [
            message.text
            for message in record.stored
            if message.state == "delivered"
            and message.text not in times_received
            and not (record.receipts_lag and message.turn_cut)
        ],
        "said not sent, but received": sorted(times_received.keys() - may_have_gone),
        "chats with two live providers": sorted(set(record.twins)),
        "left working": [
            name
            for name, chat in record.chats.items()
            if chat.status not in ("idle", "error") or chat.unsettled
        ],
        "orphans": record.orphans,
        "watchers left behind": [name for name in record.pages if _page_is_behind(record, name)],
    }


def _without_outcome(record: Record) -> list[str]:
    stored = {(message.chat, message.text) for message in record.stored}
    lost = [f"{sent.text} is gone" for sent in record.sent if (sent.chat, sent.text) not in stored]
    return lost + [
        f"{message.text} is {message.state}"
        for message in record.stored
        if message.state not in OUTCOMES or not message.in_transcript
    ]


def _out_of_order(record: Record) -> list[str]:
    """A message may be overtaken only while it waits for its user."""
    sent = {message.text: message for message in record.sent}
    arrivals = defaultdict(list)
    for text in dict.fromkeys(receipt.text for receipt in record.receipts):
        if text in sent:
            arrivals[sent[text].chat].append(sent[text])
    return [
        f"{first.text} overtook {second.text}"
        for messages in arrivals.values()
        for first, second in combinations(messages, 2)
        if second.queued < first.queued and second.released < first.released
    ]


def _page_is_behind(record: Record, chat: str) -> bool:
    page = record.pages[chat]
    states = {message.op_id: message.state for message in record.stored if message.chat == chat}
    shown_right = page.states == states if page.whole else page.states.items() <= states.items()
    # It may be ahead: a socket that reconnects renews its hold, and that takes a revision.
    return page.revision < record.chats[chat].revision or not shown_right
