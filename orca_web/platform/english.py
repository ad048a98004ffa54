"""Marks words for the catalogues, and leaves them in English.

What a worker stores is read later, by people of several languages, and by programs. So the layers
below the pages write only English, and a page passes that through `translating.translated`.
"""


def _(message: str) -> str:
    return message


def ngettext(singular: str, plural: str, count: int) -> str:
    return singular if count == 1 else plural
