from typing import Any

from django.conf import settings
from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.core.management.base import BaseCommand, CommandError, CommandParser
from django.db import transaction

from orca_web.access import tokens


class Command(BaseCommand):
    help = "Add a user, and print a token with which they can sign in."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("username")
        how = parser.add_mutually_exclusive_group()
        how.add_argument("--staff", action="store_true", help="may do everything")
        how.add_argument("--again", action="store_true", help="a new token for an existing user")

    @transaction.atomic
    def handle(self, *args: Any, username: str, staff: bool, again: bool, **options: Any) -> None:
        tokens.lock_first_user()  # or this one would be taken for the owner
        user = _existing(username.strip()) if again else _added(username.strip(), staff=staff)
        secret = tokens.new_secret()
        user.tokens.filter(name=tokens.INVITATION_NAME).delete()
        user.tokens.create(name=tokens.INVITATION_NAME, hash=tokens.hash_of(secret))
        address = settings.ORCA.public_url
        self.stdout.write(f"{address}/login?token={secret}" if address else secret)


def _added(username: str, *, staff: bool) -> User:
    user = User(username=username, is_staff=staff, is_superuser=staff, password=make_password(None))
    try:
        user.full_clean()
    except ValidationError as error:
        raise CommandError(" ".join(error.messages)) from None
    user.save()
    return user


def _existing(username: str) -> User:
    if user := User.objects.filter(username=username, is_active=True).first():
        return user
    raise CommandError(f"There is no active user “{username}”.")
