"""Code in colour, for as long as that is quick."""

import re
from functools import lru_cache
from html import escape
from itertools import groupby

from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name
from pygments.token import STANDARD_TYPES, _TokenType
from pygments.util import ClassNotFound

from sessions_app.web.chat.allowance import Allowance

LONGEST_LINE = 1000  # characters
# One match of a lexer's pattern cannot be interrupted, so what is known to stall one is kept away.
LONG_GAP = re.compile(r"[\s*]{150}")
STALLING = re.compile("antlr|ragel|lasso|cfc|psql")
SECONDS = 0.3  # after which the rest of a text's code has no colour
UNSTYLED = ("n", "nn", "nx", "p", "o", "w", "err")  # names, punctuation, operators and the like


def might_stall(lexer: Lexer, code: str) -> bool:
    has_long_line = max(map(len, code.split("\n"))) > LONGEST_LINE
    return has_long_line or bool(
        STALLING.search(" ".join(lexer.aliases[:1])) or LONG_GAP.search(code)
    )


def style_of(kind: _TokenType) -> str:
    """The CSS class of a kind of token, if it has a colour."""
    style = STANDARD_TYPES.get(kind, "")
    return "" if style in UNSTYLED else style


def highlighted(code: str, language: str, allowance: Allowance) -> str:
    if not language or allowance.has_taken(SECONDS):
        return escape(code)
    if not (lexer := _lexer(language.lower())) or might_stall(lexer, code):
        return escape(code)
    pieces = []
    for kind, text in lexer.get_tokens(code):
        if allowance.has_taken(SECONDS):
            return escape(code)
        pieces.append((style_of(kind), text))
    if "".join(text for _style, text in pieces) != code:  # some lexers drop what they cannot read
        return escape(code)
    html = []
    for style, run in groupby(pieces, lambda piece: piece[0]):
        text = escape("".join(piece[1] for piece in run))
        html.append(f'<span class="{style}">{text}</span>' if style else text)
    return "".join(html)


@lru_cache(maxsize=256)
def _lexer(language: str) -> Lexer | None:
    try:
        return get_lexer_by_name(language, stripnl=False)
    except ClassNotFound:
        return None
