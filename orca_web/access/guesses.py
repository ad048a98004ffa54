"""A limit on wrong passwords, each of which costs a third of a second to check.

It cannot lock anyone out. A token is too long to guess, so it is never limited, and a browser
that has been signed in as a user has an allowance of its own, which strangers cannot use up.
"""

import math
import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass

from django.conf import settings
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.utils.translation import ngettext

from orca_web.platform.database import give_back_connection

WINDOW = 600  # seconds
FOR_EACH, FOR_ALL_STRANGERS = 10, 30  # wrong passwords in that time
BROWSER_COOKIE, BROWSER_KNOWN_FOR = f"{settings.SESSION_COOKIE_NAME}_known", 365 * 24 * 3600
TOO_MANY = "too_many_guesses"


@dataclass(eq=False)
class _Guess:
    username: str
    browser: str  # empty for a stranger
    at: float


_guesses: list[_Guess] = []  # wrong, or being checked; the oldest first
_counting = threading.Lock()
_strangers_turn = threading.Lock()  # so that together they take one core at most


def remember_browser(response: HttpResponse, username: str) -> None:
    response.set_signed_cookie(
        BROWSER_COOKIE,
        secrets.token_hex(8),
        salt=f":{username}",
        max_age=BROWSER_KNOWN_FOR,
        secure=settings.SESSION_COOKIE_SECURE,
        httponly=True,
        samesite="Lax",
    )


@contextmanager
def counted(request: HttpRequest, username: str) -> Iterator[None]:
    """Around a check of that user's password, which raises if it is wrong."""
    if request.user.get_username() == username:
        browser = "signed in"
    else:
        browser = request.get_signed_cookie(BROWSER_COOKIE, "", salt=f":{username}") or ""
    guess = _admit(username, browser)
    give_back_connection()
    with nullcontext() if browser else _strangers_turn:
        yield
    with _counting:
        _guesses[:] = [each for each in _guesses if each is not guess]


def _admit(username: str, browser: str) -> _Guess:
    with _counting:
        now = time.monotonic()
        _guesses[:] = [each for each in _guesses if each.at > now - WINDOW]
        peers = [each for each in _guesses if each.browser == browser]
        same = [each for each in peers if each.username == username]
        if len(same) >= FOR_EACH:
            raise _too_many(same[0].at + WINDOW - now)
        if not browser and len(peers) >= FOR_ALL_STRANGERS:
            raise _too_many(peers[0].at + WINDOW - now)
        _guesses.append(_Guess(username, browser, now))
        return _guesses[-1]


def _too_many(seconds: float) -> ValidationError:
    minutes = math.ceil(seconds / 60)
    message = ngettext(
        "There were too many wrong passwords. Try again in %(n)d minute, or use a token.",
        "There were too many wrong passwords. Try again in %(n)d minutes, or use a token.",
        minutes,
    )
    return ValidationError(message % {"n": minutes}, code=TOO_MANY)
