"""What counts as a word for search. Both databases get these words, and so agree."""

import re
import unicodedata
from collections.abc import Iterator

# Together they keep an item within what a PostgreSQL tsvector holds.
LONGEST_WORD = 24
MOST_WORDS = 10_000
# Accents, and the vowel points that Hebrew and Arabic are mostly written without.
OPTIONAL_MARKS = re.compile("[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\ufe00-\ufe0f]")
# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul put no space after each word.
UNSPACED = re.compile(
    "([\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
    "\U00020000-\U0003ffff]+)"
)


class _Separators(dict[int, str]):
    def __missing__(self, code: int) -> str:
        character = chr(code)
        kind = unicodedata.category(character)
        # A symbol such as an emoji is a word by itself.
        self[code] = character if kind[0] in "LMN" else f" {character} " if kind == "So" else " "
        return self[code]


_SEPARATORS = _Separators()


def folded(text: str) -> str:
    plain = OPTIONAL_MARKS.sub("", unicodedata.normalize("NFKD", text).casefold())
    return unicodedata.normalize("NFC", plain).replace("\u0131", "i")


def runs(text: str) -> Iterator[str]:
    """Words, and stretches of a script that has no spaces."""
    for word in folded(text).translate(_SEPARATORS).split():
        yield from [word] if word.isascii() else filter(None, UNSPACED.split(word))


def indexed_words(text: str) -> list[str]:
    words: list[str] = []
    for run in runs(text):
        words += [*run, *_pairs(run)] if UNSPACED.match(run) else [run[:LONGEST_WORD]]
    return list(dict.fromkeys(words))[:MOST_WORDS]


def query_words(query: str) -> list[str]:
    words: list[str] = []
    for run in runs(query):
        words += (_pairs(run) or [run]) if UNSPACED.match(run) else [run[:LONGEST_WORD]]
    return words


def _pairs(run: str) -> list[str]:
    return [run[at : at + 2] for at in range(len(run) - 1)]
