import hashlib
import logging
import secrets

from django.conf import settings
from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import User
from django.contrib.sessions.models import Session
from django.db import transaction
from django.db.models import QuerySet
from django.db.models.signals import post_delete, pre_save
from django.dispatch import receiver
from django.utils.crypto import salted_hmac

from orca_web.access.models import Token

logger = logging.getLogger(__name__)

SESSION_TOKEN = "token"  # under which a session names the token that began it
FIRST_USERNAME = "owner"
STARTUP_TOKEN_NAME = "start-up"
TERMINAL_TOKEN_NAME = "terminal"
INVITATION_NAME = "invitation"


@transaction.atomic
def ensure_first_user() -> str:
    """Make the first user if there is none, and return their start-up token."""
    user = lock_first_user()
    if not User.objects.filter(is_active=True, is_staff=True).exists():
        logger.warning("No active user was staff, so %s now is.", user)
        user.is_active = user.is_staff = user.is_superuser = True
        user.save()
    elif not user.is_active:
        logger.warning(
            "%s is deactivated, so the sign-in link and the terminal commands will be refused. "
            "`orca-web manage adduser NAME --again` gives another user a token.",
            user,
        )
    stored = user.tokens.filter(name=STARTUP_TOKEN_NAME)
    token: str = settings.ORCA.token
    salt = ""
    if not token:
        salt = stored.values_list("salt", flat=True).first() or secrets.token_hex(16)
        token = salted_hmac("orca start-up token", salt, algorithm="sha256").hexdigest()
    if not stored.filter(hash=hash_of(token), salt=salt).exists():
        if salt and stored.filter(salt=salt).exists():
            logger.warning(
                "The secret key is not the one that this database was last used with, so the "
                "start-up token is new. Several web processes need the same ORCA_SECRET_KEY."
            )
        stored.delete()
        user.tokens.create(name=STARTUP_TOKEN_NAME, hash=hash_of(token), salt=salt)
    return token


@transaction.atomic
def ensure_terminal_token() -> None:
    tokens, hashed = lock_first_user().tokens, hash_of(settings.ORCA.data.terminal_token())
    if not tokens.filter(hash=hashed).exists():
        tokens.filter(name=TERMINAL_TOKEN_NAME).delete()
        tokens.create(name=TERMINAL_TOKEN_NAME, hash=hashed)


def find_token(secret: str) -> Token | None:
    usable = Token.objects.filter(hash=hash_of(secret), user__is_active=True)
    return usable.select_related("user").first()


def user_for_token(secret: str) -> User | None:
    token = find_token(secret)
    return token.user if token else None


def new_secret() -> str:
    return secrets.token_hex(32)


@receiver(post_delete, sender=Token)
def _end_its_sessions(instance: Token, **_: object) -> None:
    """Or whoever had the token could stay signed in for a month after it was revoked."""
    for session in Session.objects.iterator():
        if session.get_decoded().get(SESSION_TOKEN) == instance.pk:
            session.delete()


@receiver(pre_save, sender=User)
def _end_the_invitation(instance: User, **_: object) -> None:
    """At any change of the password, since an invitation has been through mail or chat."""
    Token.objects.filter(user=instance.pk, name=INVITATION_NAME).exclude(
        user__password=instance.password
    ).delete()


def administrators() -> QuerySet[User]:
    return User.objects.filter(is_active=True, is_staff=True, is_superuser=True)


def lock_first_user() -> User:
    """Locked, so that two processes starting at once print the same token."""
    if not User.objects.exists():
        User.objects.get_or_create(
            username=FIRST_USERNAME,
            defaults={"is_staff": True, "is_superuser": True, "password": make_password(None)},
        )
    return User.objects.select_for_update().earliest("pk")


def hash_of(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
