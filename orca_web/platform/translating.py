"""Puts words that were written in English, by a worker or long ago, into the reader's language.

The text is read from left to right, and each sentence is looked for among the messages of the
catalogue, with its placeholders as gaps. What is not found, such as git's own words, stays as it
is. So nothing but the English needs to be stored, and a program sees the same in any language.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from pathlib import Path

from django.conf import settings
from django.utils import translation

PLACEHOLDER = re.compile(r"%\((\w+)\)([sdg])")
# These hold a message in their turn. Any other holds a name, which is never translated.
NESTED = frozenset(
    {"allowance", "allowed", "amount", "cause", "limits", "phase", "problem", "reason"}
    | {"remedy", "result", "so", "status", "waiting", "weekday", "where", "why"}
)
LISTS = frozenset({"files", "names", "paths"})  # which may end in "and 3 more"
SENTENCE = re.compile(r".*?(?:[.!?](?=\s)|$)\s*", re.MULTILINE)
LONGEST = 4000  # characters; beyond them comes only a program's output
DEEPEST = 5  # messages within messages


def translated(english: object) -> str:
    text = str(english)
    if not (text and (language := _other_language())):
        return text
    return _translated(text[:LONGEST], language, 0) + text[LONGEST:]


def translated_label(english: str) -> str:
    """For one line that quotes a command or a path, in which no sentence may be looked for."""
    if len(english) > LONGEST or not (language := _other_language()):
        return english
    for message in _messages():
        is_likely = not message.is_sentence and message.longest_words in english
        if is_likely and (found := message.pattern.match(english)):
            return message.filled(found, language, DEEPEST)
    return english


def _other_language() -> str:
    language = translation.get_language() or ""
    return language if language in dict(settings.LANGUAGES).keys() - {"en"} else ""


@dataclass(frozen=True)
class Message:
    form: str  # what is looked for: the singular or the plural
    singular: str
    plural: str

    @cached_property
    def words(self) -> list[str]:
        """What comes before, between and after its placeholders."""
        return [each.replace("%%", "%") for each in PLACEHOLDER.split(self.form)[::3]]

    @cached_property
    def longest_words(self) -> str:
        return max(self.words, key=len)

    @cached_property
    def is_sentence(self) -> bool:
        return bool(re.search(r"[.?](\s|$)|[:,] %", self.form))

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        """Each gap is atomic, so that text which nearly matches costs no backtracking."""
        gaps, end = PLACEHOLDER.findall(self.form), r"(?=\s|\Z)" if self.is_sentence else r"\Z"
        parts = [re.escape(self.words[0])]
        for place, ((name, kind), after) in enumerate(zip(gaps, self.words[1:], strict=True)):
            is_last = place == len(gaps) - 1
            if kind != "s":
                gap = r"-?[0-9]{1,18}?" if kind == "d" else r"[0-9.]+?"
            elif name in NESTED:
                gap = ".*?" if after else ".*"
            elif not after or not self.words[place]:  # with no words to fence it in
                gap = r"(?:(?![.!?:]\s)[^\n])+?" if after else r"\S+"
            else:
                gap = r"[^\n]*?"
            parts.append(f"(?>(?P<gap{place}>{gap}){re.escape(after)}{end if is_last else ''})")
        return re.compile("".join(parts) + end, re.DOTALL)

    def filled(self, found: re.Match[str], language: str, depth: int) -> str:
        gaps = list(zip(PLACEHOLDER.findall(self.form), found.groups(), strict=True))
        values = {name: _filling(name, value, language, depth) for (name, _kind), value in gaps}
        if self.plural:
            count = next((value for (_name, kind), value in gaps if kind == "d"), "1")
            words = translation.ngettext(self.singular, self.plural, int(count))
        else:
            words = translation.gettext(self.singular)
        return PLACEHOLDER.sub("%(\\1)s", words) % values if gaps else words

    def may_begin(self, at: int, depth: int) -> bool:
        """A label must be all of the text. As a cause, "Remove it" would be a program's words."""
        is_order = len(self.words) > 1 and self.form[0].isupper()
        return self.is_sentence or not (at or (depth and is_order))


def _filling(name: str, value: str, language: str, depth: int) -> str:
    if name in LISTS and re.search(r" and [\d,]+ more$", value):
        return translated_label(value)
    return _translated(value, language, depth + 1) if name in NESTED and depth < DEEPEST else value


@lru_cache(maxsize=1000)
def _translated(text: str, language: str, depth: int) -> str:
    likely = [each for each in _messages() if each.longest_words in text]
    pieces, at = [], 0
    while at < len(text):
        piece, at = _next_piece(text, at, likely, language, depth)
        pieces.append(piece)
    return "".join(pieces)


def _next_piece(
    text: str, at: int, likely: Sequence[Message], language: str, depth: int
) -> tuple[str, int]:
    """With where it ends."""
    if text[at].isspace():
        return text[at], at + 1
    for message in likely:
        if message.may_begin(at, depth) and (found := message.pattern.match(text, at)):
            return message.filled(found, language, depth), found.end()
    unknown = SENTENCE.match(text, at)
    end = unknown.end() if unknown else len(text)
    return text[at:end], end


@cache
def _messages() -> list[Message]:
    """Those with the most words come first, since they are the likeliest to be what was meant."""
    import polib  # only a reader of another language needs it

    # Every catalogue has the same messages, and only its source says where each is from.
    catalogue = Path(settings.LOCALE_PATHS[0], "fr", "LC_MESSAGES", "django.po")
    messages = [
        Message(form, entry.msgid, entry.msgid_plural)
        for entry in polib.pofile(catalogue.read_text("utf-8"))
        if any(file.endswith(".py") and "/web/" not in file for file, _line in entry.occurrences)
        for form in filter(None, [entry.msgid, entry.msgid_plural])
    ]
    return sorted(messages, key=lambda each: -sum(map(len, each.words)))
