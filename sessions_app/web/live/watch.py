"""What one page has been shown of one chat, and so what it needs next."""

import math
import time
from collections import defaultdict
from uuid import UUID

from django.template.loader import render_to_string

from sessions_app.models import Alert, Chat, Item
from sessions_app.rules.refusals import NotFound
from sessions_app.rules.status import Status
from sessions_app.web.chat import regions, transcript
from sessions_app.web.chat.file_links import FileLinks
from sessions_app.web.live.frames import Frame
from sessions_app.web.live.text import LiveText
from sessions_app.web.shell.pages import find_chat

MOST_CHANGED = transcript.PAGE_BLOCKS * 5  # items

Delta = tuple[str, int, str]  # item key, offset, text


class Watch:
    """Its methods block, and are called one at a time.

    One with no viewing is of a transcript inside another: it has no regions, and holds nothing.
    """

    def __init__(
        self,
        name: str,
        chat_id: UUID,
        viewing_id: UUID | None,
        revision: int,
        operates: bool = False,
    ) -> None:
        self.name = name
        self.chat_id = chat_id
        self.viewing_id = viewing_id
        self.revision = revision
        self.stale = True
        self.due_at = 0.0  # if it is stale
        self.at_rest = False  # as last drawn
        self.deltas: list[Delta] = []
        self._operates = operates
        self.staff = False  # whom no repository holds to the sandbox
        self.user_id: int | None = None
        self._links: FileLinks | None = None
        self._first = True
        self._regions: dict[str, str] = {}
        self._texts: defaultdict[str, LiveText] = defaultdict(LiveText)

    @property
    def text_due_at(self) -> float:
        return min((text.due_at for text in self._texts.values()), default=math.inf)

    def catch_up(self) -> Frame:
        # Read before the items, so that a change in between is sent again, and never missed.
        try:
            chat = find_chat(self.chat_id)
        except NotFound:
            return {"gone": True}
        chat.link_files(self._operates)
        self._links = FileLinks(chat.link_root) if chat.link_root else None
        frame = self._changed_blocks(chat) if self._first or chat.revision != self.revision else {}
        drawn = regions.draw(chat, staff=self.staff) if self.viewing_id else {}
        if changed := {
            name: html for name, html in drawn.items() if self._regions.get(name) != html
        }:
            frame["regions"] = changed
        self._regions, self.revision, self._first = drawn, chat.revision, False
        self.at_rest = not chat.busy
        if chat.unread or self._has_alerts(chat):
            frame["unread"] = True
        return frame | {"epoch": chat.epoch} if frame else {}

    def merge_deltas(self) -> None:
        for key, offset, text in self.deltas:
            self._texts[key].merge(offset, text)
            # An empty one says how much the database has.
            self.stale |= not text and offset > len(self._texts[key].text)
        self.deltas.clear()

    def stream(self) -> Frame:
        now = time.monotonic()
        due = [text for text in self._texts.values() if text.due_at <= now]
        texts = [update for text in due if (update := text.advance(now, self._links))]
        return {"texts": texts} if texts else {}

    def _has_alerts(self, chat: Chat) -> bool:
        """Not all news makes a chat unread, and another user may have read it first."""
        if self.user_id is None or chat.status == Status.WORKING:
            return False
        return Alert.objects.unseen(chat.id, self.user_id).exists()

    def _changed_blocks(self, chat: Chat) -> Frame:
        if not 0 <= self.revision <= chat.revision:
            return self._start_over(chat)
        changed = list(
            chat.items.filter(revision__gt=self.revision).defer("data")[: MOST_CHANGED + 1]
        )
        if self._first:
            # The page may have more or less of their text. Apart, since an OR would use no index.
            still_open = chat.items.filter(state=Item.State.OPEN).defer("data")
            changed += [item for item in still_open if item not in changed]
        if len(changed) > MOST_CHANGED or any(item.rewound_by_id for item in changed):
            return self._start_over(chat)

        if any(item.kind == Item.Kind.STATUS for item in changed):
            # It may tell of a choice that was refused too soon to be drawn, and is still picked.
            self._regions.pop("controls", None)
        blocks = set()
        for item in changed:
            if item.streaming:
                self._texts[item.key].merge(0, item.text)
            else:
                self._texts.pop(item.key, None)
            if not item.streaming or self._texts[item.key].seq is None:
                blocks.add(item.block)
        if not blocks:
            return {}
        streamed = {key: text.text for key, text in self._texts.items()}
        drawn = transcript.draw_blocks(chat, blocks, streamed)
        self._note_drawn(drawn)
        return {"blocks": drawn.blocks}

    def _start_over(self, chat: Chat) -> Frame:
        """For a page so far behind, the latest items are a smaller answer than all that changed."""
        page = transcript.page(chat)
        self._texts.clear()
        self._note_drawn(page)
        return {"page": render_to_string("chat/page.html", {"chat": chat, "page": page})}

    def _note_drawn(self, page: transcript.Page) -> None:
        # Not read again, since a text that has begun meanwhile is not on the page.
        for item in page.streaming:
            self._texts[item.key].merge(0, item.text)
            self._texts[item.key].drawn_whole(item.seq)
