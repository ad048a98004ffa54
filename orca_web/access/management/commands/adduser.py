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
        parser.add_argument(
            "--staff", action="store_true", help="may do everything in every repository"
        )

    @transaction.atomic
    def handle(self, *args: Any, username: str, staff: bool, **options: Any) -> None:
        tokens.lock_first_user()  # or this one would be taken for the owner
        user = User(username=username.strip(), is_staff=staff, password=make_password(None))
        try:
            user.full_clean()
        except ValidationError as error:
            raise CommandError(" ".join(error.messages)) from None
        user.save()
        secret = tokens.new_secret()
        user.tokens.create(name="invitation", hash=tokens.hash_of(secret))
        address = settings.ORCA.public_url
        self.stdout.write(f"{address}/login?token={secret}" if address else secret)
