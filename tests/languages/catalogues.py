from functools import cache
from pathlib import Path

import polib
from django.conf import settings
from django.utils.translation import to_locale

OTHERS = [code for code, _name in settings.LANGUAGES if code != "en"]


def path_of(language, folder=None):
    return Path(folder or settings.LOCALE_PATHS[0], to_locale(language), "LC_MESSAGES/django.po")


@cache
def catalogue(language):
    return polib.pofile(str(path_of(language)))


def said_in(language, english):
    words = catalogue(language).find(english).msgstr
    assert words not in ("", english)
    return words
