"""Full-text search over every chat: FTS5 on SQLite, and a tsvector on PostgreSQL."""

from bisect import bisect_right
from dataclasses import dataclass
from itertools import accumulate

from django.db import connection, transaction

from sessions_app.access import Access
from sessions_app.models import Chat, Item
from sessions_app.rules.words import folded, indexed_words, query_words, runs

BATCH = 200
SHORTEST_PREFIX = 3  # a shorter one would stand for too many words
MOST_TERMS = 32
BEFORE, AFTER = 30, 140  # characters of an excerpt

STORE = {
    "sqlite": "INSERT OR REPLACE INTO item_words (rowid, words) VALUES (%s, %s)",
    "postgresql": """
        INSERT INTO item_words VALUES (%s, array_to_tsvector(string_to_array(%s, ' ')))
        ON CONFLICT (item_id) DO UPDATE SET words = excluded.words""",
}
FORGET = {
    "sqlite": "DELETE FROM item_words WHERE rowid = %s",
    "postgresql": "DELETE FROM item_words WHERE item_id = %s",
}
FIND = {
    "sqlite": """
        SELECT item.id FROM item_words
        CROSS JOIN sessions_app_item item ON item.id = item_words.rowid
        WHERE item_words MATCH %s AND item_words.rowid < %s AND item.rewound_by_id IS NULL
        {scope}
        ORDER BY item_words.rowid DESC LIMIT %s""",
    "postgresql": """
        SELECT item.id FROM item_words JOIN sessions_app_item item ON item.id = item_id
        WHERE words @@ %s::tsquery AND item_id < %s AND item.rewound_by_id IS NULL
        {scope}
        ORDER BY item_id DESC LIMIT %s""",
}


@dataclass(frozen=True)
class Hit:
    item: Item
    before: str
    match: str
    after: str


def index_some() -> bool:
    """Returns whether more may be waiting."""
    waiting = Item.objects.filter(indexed=False).exclude(state=Item.State.OPEN)
    if not waiting.exists():
        return False
    with transaction.atomic(), connection.cursor() as cursor:
        items = list(
            waiting.select_for_update(skip_locked=True, no_key=True).order_by("-id")[:BATCH]
        )
        # A reviewer's reads only repeat what is found elsewhere.
        chats = Chat.objects.listed().filter(id__in={item.chat_id for item in items})
        wanted = set(chats.values_list("id", flat=True))
        found = [item for item in items if item.chat_id in wanted and not _is_repeat(item)]
        rows = [(item.id, " ".join(indexed_words(_text_of(item)))) for item in found]
        cursor.executemany(STORE[connection.vendor], rows)
        Item.objects.filter(id__in=[item.id for item in items]).update(indexed=True)
    return len(items) == BATCH


def forget(item_ids: list[int]) -> None:
    with connection.cursor() as cursor:
        cursor.executemany(FORGET[connection.vendor], [(id_,) for id_ in item_ids])


def compact() -> None:
    """FTS5 only marks a word as deleted, and keeps it until it merges that part of its index."""
    if connection.vendor == "sqlite":
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute("INSERT INTO item_words (item_words) VALUES ('optimize')")


def search(access: Access, query: str, limit: int, before: int | None = None) -> list[Hit]:
    """Items that have every word, latest first. The last word may be only begun."""
    words = query_words(query)[:MOST_TERMS]
    if not (words and (access.staff or access.viewed)):
        return []
    index_some()
    # A word holds no quote or other punctuation.
    quote, star, joint = ('"', "*", " ") if connection.vendor == "sqlite" else ("'", ":*", " & ")
    terms = joint.join(f"{quote}{word}{quote}" for word in words)
    terms += star if len(words[-1]) >= SHORTEST_PREFIX else ""
    # In the query, so that hits which the user may not see never use up the limit.
    visible = access.limit(Chat.objects.all(), "worktree__repository").values("id")
    chats, arguments = ("", ()) if access.staff else visible.query.sql_with_params()
    find = FIND[connection.vendor].format(scope=chats and f"AND item.chat_id IN ({chats})")
    with connection.cursor() as cursor:
        cursor.execute(find, [terms, before or 2**62, *arguments, limit])
        ids = [found for (found,) in cursor.fetchall()]
    items = Item.objects.filter(id__in=ids).select_related("chat").defer("chat__catalog")
    return [_hit(item, max(runs(query), key=len)) for item in items.order_by("-id")]


def _is_repeat(item: Item) -> bool:
    """A supervisor's prompt, or the approval of a call."""
    return item.kind == Item.Kind.PROMPT or (item.kind == Item.Kind.REQUEST and item.folded)


def _text_of(item: Item) -> str:
    fields = (item.data.get(name) for name in ("subject", "output", "diff"))
    return "\n".join([item.text, *filter(None, fields)])


def _hit(item: Item, wanted: str) -> Hit:
    # Folding changes lengths, so the place is narrowed down in the text as it was written.
    lines = _text_of(item).splitlines() or [""]
    line = " ".join(next((each for each in lines if wanted in folded(each)), lines[0]).split())
    rough = max(folded(line).find(wanted) - 1000, 0)
    line = line[rough : rough + 2000]
    pieces = [character.lower() if character.isascii() else folded(character) for character in line]
    ends, at = list(accumulate(map(len, pieces))), "".join(pieces).find(wanted)
    start = bisect_right(ends, at) if at >= 0 else 0
    end = bisect_right(ends, at + len(wanted) - 1) + 1 if at >= 0 else 0
    lead = "…" + line[start - BEFORE : start] if start > BEFORE else line[:start]
    return Hit(item, lead, line[start:end], line[end : end + AFTER])
