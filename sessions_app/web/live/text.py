"""One streaming text, as one socket knows it."""

import math
import re
import time
from os.path import commonprefix

from sessions_app.web.chat import markdown
from sessions_app.web.chat.file_links import FileLinks
from sessions_app.web.live.frames import Frame

# A block is parsed whole at each update, and a frame's envelope outweighs a few words.
LONG_BLOCK = 4000  # characters. The updates of a longer one are paced:
ENOUGH, PAUSE = 80, 0.25  # each waits for so many characters, or else for so many seconds,
RESTS = 4  # and in any case for so many times as long as the last one took
SMALL_REWRITE = 1000  # characters
AFTER_A_BLANK_LINE = re.compile(r"(?<=\n\n)|(?<=\n\r\n)")


class LiveText:
    def __init__(self) -> None:
        self.seq: int | None = None  # known once its item is on the page
        self.text = ""
        self._early: dict[int, str] = {}
        self._begin()

    def _begin(self) -> None:
        self._shown = self._settled = self._rewritten = 0  # characters
        self._kept = 0  # blocks
        self._html = ""  # of the blocks after those, as far as the page has it
        self._is_plain = False
        self._rests_until = self._gathers_until = 0.0

    @property
    def due_at(self) -> float:
        if self.seq is None or self._shown == len(self.text):
            return math.inf
        has_enough = len(self.text) - self._shown >= ENOUGH
        return self._rests_until if has_enough else max(self._rests_until, self._gathers_until)

    def merge(self, offset: int, piece: str) -> None:
        """Pieces may repeat or overlap. One past a gap waits for the database to fill it."""
        self._early[offset] = max(piece, self._early.get(offset, ""), key=len)
        for start in sorted(self._early) if offset <= len(self.text) else ():
            if start <= len(self.text):
                self.text += self._early.pop(start)[len(self.text) - start :]

    def drawn_whole(self, seq: int) -> None:
        """The page has it from the database, so the next advance starts from the top."""
        self.seq = seq
        self._begin()

    def advance(self, now: float, links: FileLinks | None = None) -> Frame | None:
        """HTML to replace all but the first `keep` blocks, which will not change again.

        It is given as the first `same` UTF-16 units of the last update's HTML, and then `html`.
        """
        began, rest = time.thread_time(), self.text[self._settled :]
        is_plain = self._is_plain or self._settled > markdown.LONGEST_FORMATTED
        # Long code gets its colours when the text ends, or they would be sent twice.
        blocks, end = ([], 0) if is_plain else markdown.draw(rest, links, LONG_BLOCK)
        html = "".join(block.html for block in blocks) + markdown.plain(rest[end:])
        same = commonprefix([self._html, html])  # noqa: RUF071 (these are no paths)
        self._shown = len(self.text)
        if len(rest) - (blocks[-1].start if blocks else 0) > LONG_BLOCK:
            self._rests_until = now + RESTS * (time.thread_time() - began)
            self._gathers_until = now + PAUSE
        # A new word can change how a block began. If that goes on, the page waits for more.
        if (rewritten := len(self._html) - len(same)) > SMALL_REWRITE:
            if self._rewritten > len(html):
                return None
            self._rewritten += rewritten
        units = len(same.encode("utf-16-le", "surrogatepass")) // 2
        update = {"seq": self.seq, "keep": self._kept, "same": units, "html": html[len(same) :]}
        self._html, self._is_plain = html, end < len(rest)
        self._settle(*((len(blocks), end) if self._is_plain else _final_part(rest, blocks)))
        return update

    def _settle(self, blocks: int, length: int) -> None:
        self._settled += length
        if blocks:
            self._kept += blocks
            self._html, self._rewritten = "", 0


def _final_part(text: str, blocks: list[markdown.Block]) -> tuple[int, int]:
    """How many blocks, and how many characters, no further text can change."""
    for count in range(len(blocks) - 1, 0, -1):
        # Half a line may turn into anything, and a table's second line decides about its first.
        start = blocks[count].start
        if text.count("\n", start) >= (1 if AFTER_A_BLANK_LINE.match(text, start) else 2):
            return count, start
    return 0, 0
