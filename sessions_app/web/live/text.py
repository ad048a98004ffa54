"""One streaming text, as one socket knows it."""

from sessions_app.web.chat import markdown
from sessions_app.web.chat.file_links import FileLinks
from sessions_app.web.live.frames import Frame


class LiveText:
    def __init__(self) -> None:
        self.seq: int | None = None  # known once its item is on the page
        self.text = ""
        self._early: dict[int, str] = {}
        self._shown = self._settled = self._settled_blocks = 0

    @property
    def behind(self) -> bool:
        return self.seq is not None and self._shown < len(self.text)

    def merge(self, offset: int, piece: str) -> None:
        """Pieces may repeat or overlap. One past a gap waits for the database to fill it."""
        self._early[offset] = max(piece, self._early.get(offset, ""), key=len)
        for start in sorted(self._early) if offset <= len(self.text) else ():
            if start <= len(self.text):
                self.text += self._early.pop(start)[len(self.text) - start :]

    def drawn_whole(self, seq: int) -> None:
        """The page has it from the database, so the next advance starts from the top."""
        self.seq = seq
        self._shown = self._settled = self._settled_blocks = 0

    def advance(self, links: FileLinks | None = None) -> Frame:
        """HTML to replace all but the first `keep` blocks, which will not change again."""
        rest, keep, offset = self.text[self._settled :], self._settled_blocks, self._settled
        length, blocks = markdown.settled_part(rest)
        self._shown = len(self.text)
        self._settled += length
        self._settled_blocks += blocks
        html = markdown.render(rest[:length], links)
        html += markdown.render(rest[length:], links, highlight=False)
        return {"seq": self.seq, "offset": offset, "keep": keep, "html": html}
