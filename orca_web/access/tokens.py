import hashlib
import secrets

from django.conf import settings
from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import User
from django.db import transaction
from django.utils.crypto import salted_hmac

FIRST_USERNAME = "owner"
STARTUP_TOKEN_NAME = "start-up"
TERMINAL_TOKEN_NAME = "terminal"


@transaction.atomic
def ensure_first_user() -> str:
    """Make the first user if there is none, and return their start-up token."""
    user = _lock_first_user()
    stored = user.tokens.filter(name=STARTUP_TOKEN_NAME)
    token: str = settings.ORCA.token
    salt = ""
    if not token:
        salt = stored.values_list("salt", flat=True).first() or secrets.token_hex(16)
        token = salted_hmac("orca start-up token", salt, algorithm="sha256").hexdigest()
    if not stored.filter(hash=_hash(token), salt=salt).exists():
        stored.delete()
        user.tokens.create(name=STARTUP_TOKEN_NAME, hash=_hash(token), salt=salt)
    return token


@transaction.atomic
def ensure_terminal_token() -> None:
    tokens, hashed = _lock_first_user().tokens, _hash(settings.ORCA.data.terminal_token())
    if not tokens.filter(hash=hashed).exists():
        tokens.filter(name=TERMINAL_TOKEN_NAME).delete()
        tokens.create(name=TERMINAL_TOKEN_NAME, hash=hashed)


def user_for_token(token: str) -> User | None:
    return User.objects.filter(tokens__hash=_hash(token), is_active=True).first()


def _lock_first_user() -> User:
    """Locked, so that two processes starting at once print the same token."""
    if not User.objects.exists():
        User.objects.get_or_create(
            username=FIRST_USERNAME,
            defaults={"is_staff": True, "is_superuser": True, "password": make_password(None)},
        )
    return User.objects.select_for_update().earliest("pk")


def _hash(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
