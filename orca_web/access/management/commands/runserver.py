from typing import Any

from django.contrib.staticfiles.management.commands import runserver
from django.core.management.base import CommandError


class Command(runserver.Command):
    help = "Not for Orca. Use `orca-web serve`."

    def handle(self, *args: Any, **options: Any) -> None:
        raise CommandError(
            "runserver would start no worker and no WebSocket, so no message would be answered. "
            "Run `orca-web serve` for all of Orca, or `orca-web web` for the web process alone."
        )
