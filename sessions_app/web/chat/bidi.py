"""Text that runs from right to left, and code that has some in it."""

import re

from django.utils.safestring import SafeString

RIGHT_TO_LEFT = "\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\U00010800-\U00010fff\U0001e800-\U0001efff"
CONTROLS = "\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069"
LETTER = re.compile(f"[{RIGHT_TO_LEFT}]")
EITHER = re.compile(f"[{RIGHT_TO_LEFT}{CONTROLS}]")
WORD = re.compile(r"[^\W\d_]\S*")
ENOUGH = 0.3  # of the words. Such text is full of English terms, and the reverse is rare.
IN_CODE = re.compile(
    rf"""<[^>]*>
    | (?P<control>[{CONTROLS}])
    | (?P<string>[{RIGHT_TO_LEFT}][.!?\d ]*+) (?=
        (?:<[^>]*>)*+ &(?:quot|\#x27|\#39); (?:<[^>]*>|[ ])*+ [,:;)\]}}=+]
    )""",
    re.X,
)


def direction(text: str) -> str:
    """By its words, where `dir="auto"` goes by the first letter. Empty if it has no words."""
    words = WORD.findall(text)
    share = sum(bool(LETTER.search(word)) for word in words) / (len(words) or 1)
    return "rtl" if share >= ENOUGH else "ltr" if words else ""


def in_code(html: str) -> SafeString:
    """Code that is shown in the order in which it runs. What is copied from it does not change."""
    return SafeString(IN_CODE.sub(_in_order, html) if EITHER.search(html) else html)


def _in_order(found: re.Match[str]) -> str:
    if found["control"]:
        return f'<span class="bidi-control" data-code="{ord(found[0]):04X}">{found[0]}</span>'
    # Or two strings, and the comma between them, would be turned round as one phrase.
    return f'{found[0]}<span class="bidi-end"></span>' if found["string"] else found[0]
